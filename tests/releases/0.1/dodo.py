from irforge.tasks import *  # noqa: F403
from irforge.tasks import DOIT_CONFIG, task_compile, task_convert, task_validate, variable  # noqa: F401

NAME = variable("name", "shipped")
DOIT_CONFIG["default_tasks"].append("ship")


def task_ship():
    blob = "cache/blobs/net/FP16/MYRIAD/net.blob"
    return {"actions": [["cp", blob, f"{NAME}.blob"]], "file_dep": [blob], "task_dep": ["validate"]}
