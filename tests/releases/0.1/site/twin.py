from irforge.plugin import built_in

FAMILY = built_in("MYRIAD")
