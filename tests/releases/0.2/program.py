import json

import irforge

result = irforge.build("models.toml", model="net", target=["MYRIAD", "ZIPPED"])
assert isinstance(result, irforge.BuildResult) and isinstance(result.tasks[0], irforge.TaskResult) and result.ok
refused = []
for call in (lambda: irforge.build("models.toml", modle="net"), lambda: irforge.Blob("net.onnx")):
    try:
        call()
    except irforge.IrforgeError as error:
        refused.append([isinstance(error, kind) for kind in (irforge.ConfigError, irforge.BlobError)])
one = irforge.build_model("one", onnx_model="net.onnx", target={"name": "MYRIAD", "shaves": 4}, step="compile")
blob = irforge.Blob(one.blob())
shapes = {name: array.shape for name, array in blob.run({"image": "sample.npy"}).items()}
checked = [[task.target, task.evidence, sorted(task.metrics)] for task in result.tasks if task.step == "validate"]
print(json.dumps([result.ir().name, result.blob(target="ZIPPED").name, refused, shapes, checked]))
