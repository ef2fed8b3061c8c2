"""A comparison as plain text, as a comment in Markdown, as JSON and as a page."""

from typing import Any

import msgspec

from irforge.base import words
from irforge.base.version import __version__
from irforge.run.review.comparing import Comparison
from irforge.run.review.rows import Row
from irforge.ui.reports import review

_ACCEPT = "To accept this on purpose, add to [baseline] in the manifest:"
_FLIPS = 5
_COMMENT = 60_000
"""The longest comment. GitHub takes 65,536 characters."""
_QUOTED = 400


def _flips(row: Row, quote: review.Quote) -> list[str]:
    flips = row.moved["flips"][:_FLIPS] if row.moved else []
    return [f"{quote(flip['sample'])}: {review.flip(flip, quote)}" for flip in flips]


def text(comparison: Comparison) -> str:
    lines = []
    for section in review.sections(comparison):
        table = [["", comparison.side.label[-30:], "now", "", ""], *(list(line[:5]) for line in section.lines)]
        lines += [f"{section.title}: {section.state}", *words.aligned(table, "  ")]
        lines += [f"  {line}" for line in (*section.reason.splitlines(), *section.sentences)]
        lines += [*(f"    {line}" for line in _flips(section.row, str)), ""]
    lines += [f"note: {note}" for note in comparison.side.notes]
    lines += [f"Against {review.baseline(comparison)}: {review.headline(comparison)}. {review.tally(comparison)}"]
    lines += [f"{_ACCEPT} {line}"] if (line := review.acceptance(comparison)) else []
    return "".join(f"{words.one_line(line)}\n" for line in lines)


def _code(text: str) -> str:
    return words.code(text if len(text) <= _QUOTED else f"{text[:_QUOTED]}…")


def _in_markdown(section: review.Section) -> str:
    cells = ([*line[:4], f"**{line.remark}**" if line.regressed else line.remark] for line in section.lines)
    lines = [
        f"### {section.title}: {section.state.lower()}",
        "",
        *words.table(["", "Before", "Now", "Change", ""], cells),
    ]
    lines += ["", *words.block(section.reason[: 5 * _QUOTED])] if section.reason else []
    lines += ["", *(f"- {sentence}" for sentence in section.sentences)]
    lines += [f"  - {line}" for line in _flips(section.row, _code)]
    return "\n".join([*lines, "", ""])


def markdown(comparison: Comparison) -> str:
    """Return Markdown that always fits a comment. The sections that would not fit are counted."""
    head = [f"## irforge: {review.headline(comparison)} against {review.baseline(comparison, _code)}", ""]
    head += [review.tally(comparison), "", *(f"- {_code(note)}" for note in comparison.side.notes), "", ""]
    line = review.acceptance(comparison)
    foot = "\n".join([_ACCEPT.replace("[baseline]", "`[baseline]`"), "", *words.block(line), ""])
    foot = foot if 0 < len(line) < _COMMENT // 4 else ""
    body, sections = "\n".join(head).replace("\n\n\n", "\n\n"), review.sections(comparison, _code)
    for index, section in enumerate(map(_in_markdown, sections)):
        if len(body) + len(section) + len(foot) > _COMMENT:
            body += f"{len(sections) - index:,} more do not fit here. `diff.html` has them all.\n\n"
            break
        body += section
    return body + foot


def _plain(row: Row) -> dict[str, Any]:
    def change(item: Any, *more: str) -> dict[str, Any]:
        return {name: getattr(item, name) for name in ("kind", "subject", "before", "after", *more)}

    entry, moved = row.entry, row.moved
    flips = [{key: value for key, value in flip.items() if key != "png"} for flip in moved["flips"]] if moved else []
    return {
        "model": entry.model,
        "precision": entry.precision,
        "target": entry.target,
        "status": row.status,
        "regressed": row.regressed,
        "accept": row.mark or None,
        "changes": [change(item, "regression", "accepted") for item in row.changes if item.differs],
        "causes": [change(item) for item in row.causes],
        "same_outputs": row.same_outputs,
        "moved": moved and {**moved, "flips": flips},
        "notes": row.notes,
        "before": row.before,
        "after": row.after,
    }


def json(comparison: Comparison) -> str:
    side = comparison.side
    whole = {
        "schema": 1,
        "baseline": {"kind": side.kind, "name": words.one_line(side.label), "commit": side.commit},
        "regressed": len(comparison.regressed),
        "notes": list(map(words.one_line, side.notes)),
        "artifacts": list(map(_plain, comparison.rows)),
    }
    return msgspec.json.format(msgspec.json.encode(whole)).decode() + "\n"


def html(comparison: Comparison) -> str:
    from irforge.ui.reports.html import template

    return template("diff.html.j2").render(
        project=comparison.project,
        version=__version__,
        comparison=comparison,
        review=review,
        accept=_ACCEPT,
        unchanged=[row.entry for row in comparison.rows if row.status == "unchanged"],
    )
