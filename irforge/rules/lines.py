"""Lines for the user to paste into the manifest."""

import json
from typing import Any

from irforge.spec.manifest.model import Model


def inline(value: Any) -> str:
    import tomlkit

    if isinstance(value, list):
        return f"[{', '.join(map(inline, value))}]"
    if not isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    return f"{{ {', '.join(f'{tomlkit.key(key).as_string()} = {inline(item)}' for key, item in value.items())} }}"


def table_of(model: Model) -> str:
    return f"[models.{model.name}]" if model.name.replace("-", "_").isidentifier() else "the model's table"
