"""Annotations and labels that cannot be used, or that leave samples out."""

from irforge.base.errors import TaskError, suggest
from irforge.rules.wording import said
from irforge.spec.manifest.text import NOT_TEXT

_ANNOTATION = "validate.annotation"
_NUMBER_THEM = 'Start each line with its index and a comma, as in "0,name".'
_LABEL_LINES = {
    "repeated index": "class {} is listed twice, or is too large. Correct it.",
    "no index": '"{}" has no class index, but other lines do. Add or remove it.',
    "index or name": f'the number in "{{}}" may be an index, or a part of the name. {_NUMBER_THEM}',
    "blank": "this line is blank, and may or may not stand for a class. Remove it, or give that class a name.",
    "header or name": '"{}" may be a header or a class. Remove it, or start each line with its index, as in "0,name".',
    "one line": '"{}" may be one name or several. Write one on each line, and quote a name that has a comma.',
    "open quote": "the quote in {} is not closed on its line. Write each name on one line.",
    "columns": '"{}" has several columns. Add a header with "name" over the names, or quote a name that has a comma.',
}
_LINES = {
    "unknown class": '"{}" is not a class index. Correct it, or list the names of the classes in a labels file.',
    "two classes": "{} has two different classes. Keep one.",
    "not one class": "{} has no class, or several. Mark exactly one.",
    "no class column": 'none of the columns {} is known to be the class. Name it "label", or give each class a column '
    "of 0 and 1.",
    "not YOLO": '"{}" is not a class followed by a box or an outline. Correct it; for points, give kpt_shape.',
    "not fractions": '"{}" is not in fractions of the picture. Divide by its width and its height.',
    "unnamed class": "class {} is not among the names. Count from 0, or add its name.",
    "not a box": "the box of {} is not four numbers, with the lesser x and y first. Correct it.",
    "not points": '"{}" is not followed by an x and a y for each point. Correct it, or add a header such as '
    '"file,x1,y1,x2,y2".',
    "repeated sample": "{} is listed twice. Keep one row.",
}
_LABELS = {
    "syntax": "has a syntax error ({}). Correct it.",
    "structure": "is neither a list of names nor a table of indices and names. Write one of those, under `names` if "
    "there are other keys.",
    "repeated index": 'has "{}" twice. Keep one.',
    "no name": "gives class {} no name. Write one.",
    "count": "contradicts itself: {}. Correct either.",
    "either way": "has numbers on both sides, so either may be the index. Write a list of the names, in order.",
}
_ENTRIES = {
    "not one class": "gives entry {} no class, or several. Give each sample one index, one tag or a one-hot row.",
    "not points": "has no keypoints in entry {}. Give each sample rows of x and y, or of x, y and visibility.",
    "not finite": "gives {} a number that is NaN, infinite or absurdly large. Correct it, or remove that object.",
    "not a mask": "has no mask in entry {}. Give each sample a whole number for each pixel, as height x width.",
    "colours": "is in colour, and nothing says which class has which. Give a labelmap.txt with lines such as "
    '"cat:128,0,0::" as labels, or save the masks with a palette or in grey.',
    "unknown colour": "has the colour {}, which no class has. Add it to the labels, and save masks without smoothing.",
    "class 0": "outlines class 0 in {}, which is also the class of all that is not outlined. List the model's class "
    'for that first in labels, as "background".',
    "only alpha": "has its mask only in its transparency, which names no class. Save it with a palette or in grey.",
    "video": 'is a CVAT export for video. Export it as "CVAT for images".',
    "other JSON": "is neither COCO JSON, which has `images` and `annotations`, nor a table of files and their "
    "classes. Export it as one of those.",
}
NEEDED = {
    "classes": "a class for each sample: a folder for each class, lines of <file> <class>, or a .npy",
    "boxes": "boxes: COCO JSON, VOC or CVAT XML, YOLO text, or a table of filename, class, xmin, ymin, xmax and ymax",
    "masks": "masks: pictures, a .npy, or outlines in COCO JSON, CVAT XML or YOLO text",
    "keypoints": "keypoints: COCO JSON, CVAT XML, YOLO text, .pts files, a table or a .npy",
    "arrays": "an array for each sample: a .npy, or a folder of them",
}


def _labels(failure: said.OldFailure) -> str | None:
    match failure:
        case said.NoLabels(path):
            return f"{path} has no labels. Write one on each line."
        case said.BadLabels(path, problem, detail):
            return f"{path} {_LABELS[problem].format(detail)}"
        case said.BadLine(path, line, kind, text) if kind in _LABEL_LINES:
            return f"{path}:{line}: {_LABEL_LINES[kind].format(text)}"
        case said.RepeatedClass(path, name):
            return f'{path} has the class "{name}", which fits two of the labels. Give each class a name of its own.'
        case said.LabelCount(labels, classes):
            advice = 'Add what is missing, such as a first line "background"'
            if labels > classes:
                advice = "Remove any header, title or background from the file, and number its lines from 0"
            return f"labels names {labels} classes, counted from 0, and the model has {classes}. {advice}."
    return None


def _annotation(failure: said.OldFailure) -> str | None:
    match failure:
        case said.UnknownClass(path, name, []):
            return f'{path} has the class "{name}". List the classes, in order, in the labels file.'
        case said.UnknownClass(path, name, known):
            return f'{path} has the class "{name}", which labels lacks. {suggest(name, known)} Spell both alike.'
        case said.AnnotationCount(path, entries, samples):
            return f"{path} has {entries} entries, and the data has {samples} samples. Give one for each."
        case said.AnnotatedButAbsent(path, first, count):
            more = f" and {count - 1} more" if count > 1 else ""
            return f"{path} names {first}{more}, which the data does not have. Correct either."
        case said.AmbiguousName(path, name, fits):
            return f"{path}: {name} may go with {' or with '.join(fits)}. Use the same folders on both sides."
        case said.LacksTruth(path, wanted):
            return f"{path} does not give what the metrics need, which is {NEEDED[wanted]}."
        case said.BadEntry(path, entry, problem):
            return f"{path} {_ENTRIES[problem].format(entry)}"
        case said.MaskMisfit(path, size, picture):
            sizes = f"a mask of {size[1]}x{size[0]} for a picture of {picture[1]}x{picture[0]}"
            return f"{path} has {sizes}. Give each mask the proportions of its picture."
        case said.OtherSize(path, sample, stated, picture):
            return (
                f"{path} states {stated[1]}x{stated[0]} for {sample}, which is {picture[1]}x{picture[0]}. It was "
                "turned since, or its objects were not marked at that size. Correct the picture or the size."
            )
        case said.MostlyBare(path, count, pictures, first):
            return (
                f"{count} of {pictures} pictures, such as {first}, have no file like {path}, and would be scored as "
                "empty. Add the missing files, or an empty one for each picture that has no objects."
            )
        case said.NoClasses(path):
            return f'{path} has no line of the form "<file> <class index>".'
        case said.BadLine(path, line, kind, text):
            return f"{path}{f':{line}' if line else ''}: {_LINES[kind].format(text)}"
    return None


def error(failure: said.OldFailure) -> TaskError | None:
    if isinstance(failure, said.NotUtf8):
        return TaskError(f"{failure.path} is not UTF-8 text, as JSON must be. Save it as UTF-8.", key=failure.key)
    if isinstance(failure, said.NotText):
        return TaskError(f"{failure.path} {NOT_TEXT}", key=failure.key)
    if message := _labels(failure):
        return TaskError(message, key="labels")
    return TaskError(message, key=_ANNOTATION) if (message := _annotation(failure)) else None
