"""Reads Pascal VOC, which has an XML file for each picture."""

from xml.etree import ElementTree

from .. import arrays, text
from ..failures import UnknownClass
from ..labels import Labels
from .listing import DIFFICULT, Scene, Thing

_CLASSES = "aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse motorbike person "
_CLASSES += "pottedplant sheep sofa train tvmonitor"
_STANDARD = Labels(dict(enumerate(_CLASSES.split(), 1)))


def _corner(item: ElementTree.Element, name: str) -> float:
    if not (word := item.findtext(f"bndbox/{name}", "").strip()):
        raise ValueError(f"an object has no {name}")
    return text.number(word)


def read(path: str, labels: Labels) -> Scene:
    things = []
    with arrays.reading(path, "voc"):
        root = ElementTree.parse(path).getroot()
        for element in root.iter():  # Neither a tag's case nor its namespace counts.
            element.tag = element.tag.rpartition("}")[2].lower()
        if root.tag != "annotation" and root.find("object") is None:
            raise ValueError(f"its root is <{root.tag}>, and not <annotation>")
        for item in root.findall("object"):
            name = item.findtext("name", "").strip()
            if not labels and name not in _STANDARD:
                raise UnknownClass(path, name, [])
            left, top, right, bottom = (_corner(item, corner) for corner in ("xmin", "ymin", "xmax", "ymax"))
            flag = DIFFICULT * (item.findtext("difficult", "").strip().lower() in ("1", "true", "yes"))
            # VOC counts pixels from 1, and includes the last.
            things.append(Thing((labels or _STANDARD).index(name, path), [left - 1, top - 1, right, bottom], flag))
    height, width = (text.integer(root.findtext(f"size/{side}", "").strip()) for side in ("height", "width"))
    return Scene(things, (height, width) if height and width else None)
