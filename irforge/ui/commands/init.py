"""Starts a project: a manifest with a small example model, a dodo.py, and the schema for editors."""

import json
from pathlib import Path

from irforge.base.arguments import Parser
from irforge.base.errors import ConfigError
from irforge.spec.settings import Settings
from irforge.ui.commands.schema import json_schema

_STARTER = Path(__file__).parents[2] / "starter"


def main(arguments: list[str], settings: Settings) -> int:
    Parser("init", __doc__).parse_args(arguments)
    if settings.manifest.exists():
        raise ConfigError(f"{settings.manifest} exists already, and is left as it is. `irforge add MODEL` adds to it.")
    root = settings.manifest.parent
    files = {root / "models" / file.name: file.read_bytes() for file in sorted(_STARTER.glob("digits*"))}
    files[root / "dodo.py"] = (_STARTER / "dodo.py.txt").read_bytes()
    files[root / "models.schema.json"] = json.dumps(json_schema()).encode() + b"\n"
    files[settings.manifest] = (_STARTER / "models.toml").read_bytes()
    for path, content in files.items():
        if path.exists():
            print(f"kept   {path}")
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            print(f"wrote  {path}")
    print("Next: `irforge` builds the example, and `irforge add MODEL` adds one of your own.")
    return 0
