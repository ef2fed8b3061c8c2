"""Makes the photographs that seed picture inputs. Usage: make_photographs.py FOLDER, with scikit-image's `data` folder.

The file's name has its hash. Put that name into converters/validate/data/photographs.py, whose code is in the keys.
"""

import hashlib
import io
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

SIDE = 256
NAMES = ("astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg")


def main(folder: Path) -> None:
    squares = [ImageOps.fit(Image.open(folder / name).convert("RGB"), (SIDE, SIDE)) for name in NAMES]
    np.savez_compressed(content := io.BytesIO(), rgb=np.stack(squares))
    name = f"photographs-{hashlib.sha256(content.getvalue()).hexdigest()[:8]}.npz"
    (Path(__file__).parent.parent / "converters/validate/data" / name).write_bytes(content.getvalue())
    print(name)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
