import json

import irforge
from irforge import BuildFailed, BuildResult, ConfigError, IrforgeError, TaskResult

result = irforge.build("models.toml", model="net", target=["MYRIAD", "BOXED"])
assert isinstance(result, BuildResult) and isinstance(result.tasks[0], TaskResult)
assert result.ok and issubclass(BuildFailed, IrforgeError)
try:
    irforge.build("models.toml", modle="net")
except ConfigError as error:
    refused = isinstance(error, irforge.ConfigError)
one = irforge.build_model("one", onnx_model="net.onnx", target={"name": "MYRIAD", "shaves": 4}, step="compile")
same = one.blob().read_bytes() == result.blob(target="MYRIAD").read_bytes()
checked = [[task.target, task.evidence, sorted(task.metrics)] for task in result.tasks if task.step == "validate"]
print(json.dumps([result.ir().name, result.blob(target="BOXED").name, refused, same, checked]))
