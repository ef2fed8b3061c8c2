"""References import only the part of a vendor's package that they need, and the rest when it is first used."""

import pytest

from tests.project import in_toolchain

CHECK = """
import sys, converters.formats.{name}.reference
assert {heavy!r} not in sys.modules
import {name}
print({use})
assert {heavy!r} in sys.modules
"""


@pytest.mark.parametrize(
    ("toolchain", "name", "heavy", "use"),
    [
        ("openvino", "onnx", "ml_dtypes", "onnx.helper.make_node('Relu', 'a', 'bcd').output.__len__()"),
        ("mo-tensorflow", "tensorflow", "tensorflow.python.data", "int(tensorflow.constant(1) + 2)"),
    ],
)
def test_the_rest_of_a_package_comes_on_first_use(toolchain, name, heavy, use):
    script = CHECK.format(name=name, heavy=heavy, use=use)
    assert in_toolchain(toolchain, "python", "-c", script).stdout.split() == ["3"]
