"""x"""

from __future__ import annotations

def skip_probes() -> None:
    from openvino.tools.mo import convert_impl
    from openvino.tools.mo.utils import version

    checker = version.VersionChecker()
    checker.runtime_checked = True
    checker.ie_simplified_version = version.get_simplified_ie_version(version=checker.get_ie_version())
    convert_impl.tf_frontend_with_python_bindings_installed = False
