"""Each lowering rule, numerically against the operation that it replaces."""

import json
from pathlib import Path

from tests.project import in_toolchain


def test_every_rule_is_used_and_keeps_the_result():
    found = json.loads(in_toolchain("openvino", "python", Path(__file__).with_name("lowering_cases.py")).stdout)
    wrong = {name: value for name, value in found["distances"].items() if isinstance(value, str) or not value < 1e-4}
    assert not wrong, json.dumps(wrong, indent=1)
    assert found["unused"] == []
    for name, (kind, named) in found["refused"].items():
        assert [own.split()[0] for own in named] == [kind], name
