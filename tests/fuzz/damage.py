"""Seeded ways to damage a file. Each takes sound content and a `random.Random`."""

import copy
import io
import re
import tarfile
import zipfile

WORDS = [0, 1, 2, 5, 255, 1 << 16, 1 << 24, 2**31 - 1, 2**31, 2**32 - 2, 2**32 - 1]
NUMBERS = ["0", "-1", "1.5", "99999", "4000000000", "1e30", "1e999", "-1e30", "nan", "inf", "9" * 5000, "²", "٣"]
TOKENS = [
    *"[]{}()<>\"',;:.=#*&!|\\/ \t\n\r\0",
    "",
    "..",
    "->",
    "\ufeff",
    "é",
    "[" * 2000,
    "{" * 2000,
    "a{" * 2000,
    " " * 3000,
]
VALUES = [
    *(None, True, 0, -1, 2, 1.5, 99999, 2**31, 2**70, 10**400, 1e30, float("inf"), float("nan")),
    *("", " ", "a", "0", "²", "*", "(", "../a", "/", "a\0b", "a\nb", "a" * 300, "[1,", "http://["),
    *([], [[]], [None], [1], ["a"], [{}], [1, "a", 2.5], {}, {"a": None}, {"type": "a"}, {"name": 1}),
]


def binary(content, chance):
    changed = bytearray(content)
    for _ in range(chance.choice([1, 1, 2, 4])):
        place = chance.randrange(min(len(changed), chance.choice([64, 512, 1 << 30, 1 << 30])) or 1)
        span = chance.choice([1, 4, 30])
        match chance.randrange(8):
            case 0 | 1:
                changed[place : place + 1] = chance.randbytes(1)
            case 2 | 3 | 4:
                changed[place & ~3 : (place & ~3) + 4] = chance.choice(WORDS).to_bytes(4, "little")
            case 5:
                del changed[place : chance.choice([place + span, None])]
            case 6:
                changed[place:place] = changed[place : place + span] * chance.choice([1, 1, 200])
            case 7:
                changed[place : place + span] = b"\xff" * span
    return bytes(changed)


def text(content, chance):
    if not chance.randrange(12):
        return binary(content, chance)
    parts = re.findall(r"[0-9.]+|\w+|\W", content.decode())
    for _ in range(chance.choice([1, 1, 2, 4])):
        place, span = chance.randrange(len(parts)), chance.choice([1, 1, 3, 10])
        match chance.randrange(7):
            case 0 | 1:
                place = chance.choice([at for at, part in enumerate(parts) if part[:1].isdigit()] or [place])
                parts[place] = chance.choice(NUMBERS)
            case 2:
                parts[place] = chance.choice(TOKENS)
            case 3:
                parts.insert(place, chance.choice(TOKENS))
            case 4:
                parts[place] = chance.choice(parts)
            case 5:
                parts[place : place + span] = [""]
            case 6:
                parts[place:place] = parts[place : place + span] * chance.choice([1, 1, 300])
    return "".join(parts).encode()


def _slots(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _slots(value[key])


def tree(content, chance):
    """Plain data, which stays well formed as JSON or YAML and so gets past their parsers."""
    top = copy.deepcopy(content)
    for _ in range(chance.choice([1, 1, 2, 3])):
        slots = list(_slots(top))
        if not slots:
            break
        (holder, key), (other, own) = chance.choice(slots), chance.choice(slots)
        match chance.randrange(8):
            case 0:
                del holder[key]
            case 1:
                holder[key] = copy.deepcopy(other[own])
            case 2 if isinstance(holder, dict):
                holder[str(own)] = holder.pop(key)
            case 3 | 4 if isinstance(holder[key], str) and holder[key]:
                holder[key] = text(holder[key].encode(), chance).decode(errors="replace")
            case _:
                holder[key] = copy.deepcopy(chance.choice(VALUES))
    return top


def written(dump, content):
    """For a format of plain data: mostly other values, and sometimes other text."""
    return lambda chance: (
        dump(tree(content, chance)).encode() if chance.randrange(4) else text(dump(content).encode(), chance)
    )


def tar(files, compression=""):
    with tarfile.open(
        fileobj=(packed := io.BytesIO()), mode=f"w:{compression}", **({"preset": 0} if compression == "xz" else {})
    ) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return packed.getvalue()
