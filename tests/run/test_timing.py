"""A timing has a spread, which `irforge diff` and the choice of the fastest candidate hold against noise."""


def test_a_latency_lies_between_its_quartiles(project):
    project.with_examples().manifest('[models.digits]\nonnx_model = "models/digits.onnx"\nconverter = "ovc"')
    task = project.run().task("validate")
    low, high = task["trial"]["spread_ms"]
    assert 0 < low <= task["metrics"]["latency_ms"] <= high
