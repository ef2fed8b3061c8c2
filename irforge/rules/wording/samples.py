"""Notes on samples that were left out or changed, and on classes that were numbered for the user."""

from irforge.rules.wording import said


def _some(count: int, noun: str, first: str) -> str:
    return f"1 {noun} ({first})" if count == 1 else f"{count} {noun}s ({first} and {count - 1} more)"


def note(told: said.OldNote) -> str | None:
    match told:
        case said.Unannotated(count, first):
            return f"Left out {_some(count, 'sample', first)} with no annotation."
        case said.AbsentSamples(count, first):
            return f"Left out {_some(count, 'annotated sample', first)} that the data does not have."
        case said.AlsoCalibrate(count, first):
            return f"Left out {_some(count, 'sample', first)} that the calibration data has too."
        case said.UnreadKinds(count, first):
            return f"Left out {_some(count, 'file', first)} of a kind that irforge does not read. Use PNG or WAV."
        case said.WithoutObjects(count, first):
            return f"Took {_some(count, 'picture', first)} with no .txt file to have no objects, as YOLO does."
        case said.OtherSizes(count, first):
            return f"Scaled what is marked in {_some(count, 'picture', first)}, annotated at another size."
        case said.ShapesLeftOut(count, kinds):
            return f"Left out {count} of the annotation's shapes, which enclose nothing: {', '.join(kinds)}."
        case said.NumberedInOrder(names):
            numbered = ", ".join(f"{index} is {name}" for index, name in enumerate(names[:3])) + ", …" * len(names[3:4])
            return f"There is no labels file, so the classes were numbered in order: {numbered}."
        case said.CountsFromOne(placeholder):
            return (
                f'The annotation keeps class 0 for "{placeholder}", and counts from 1. If the model counts from 0, '
                "give labels, or label_offset = 1 in the adapter."
            )
        case said.DeepPictures(count, first, cut):
            fate = "scaled to 8 bits, which the model takes" if cut else "fed with values of up to 65535"
            return f"{_some(count, 'picture', first)} of 16 bits: {fate}."
        case said.Resampled(count, rate, wanted):
            return f"Resampled {count} file{'s' * (count > 1)} from {rate} Hz to {wanted} Hz."
    return None
