from irforge.plugin import built_in

CPU = built_in("CPU")


class Options(CPU.options):
    label: str = ""


FAMILY = CPU._replace(options=Options, portable=True)
