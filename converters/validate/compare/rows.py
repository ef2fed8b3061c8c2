"""Matches an artifact's rows with the reference's as sets, and says what explains each row that one side lacks."""

from __future__ import annotations

from typing import cast

import numpy as np

from ...runtime.streams import Array, Feed
from . import tables
from .contracts import Columns, Rows, Stray, Tally
from .tables import Table

_CONFIDENT = 0.3
"""The score of a confident row, as a share of the scale of the scores."""
_SMALLEST_BOX = 0.25
"""A box is judged on its own size, but on no less than this share of the largest coordinate."""
_LONG = 8
"""A list of this many rows may have been cut short by a limit that the graph does not show."""
_CROWDED = 3
"""So many rows of one class may be all that there is room for."""
_OVERLAP_SLACK = 0.1
_FARTHEST = 0.25
_KEY_COLUMNS = 16
_SHOWN = 8


def _corners(rows: Array, columns: Columns) -> Array:
    boxes = rows[:, columns["box"] :][:, :4]
    centres, halves = boxes[:, :2], boxes[:, 2:] / 2
    return boxes if columns["corners"] else np.hstack([centres - halves, centres + halves])


def _scales(rows: Array, columns: Columns) -> Array:
    scales = np.tile(np.array(columns["scales"]), (len(rows), 1))
    if (box := columns["box"]) is not None:
        corners = _corners(rows, columns)
        sides = np.nan_to_num(np.abs(corners[:, 2:] - corners[:, :2]).max(axis=1, keepdims=True))
        scales[:, box : box + 4] = np.clip(sides, _SMALLEST_BOX * columns["scales"][box], columns["scales"][box])
    return scales


def _gaps(got: Array, wanted: Array, scales: Array, exact: bool | Array) -> Array:
    with np.errstate(invalid="ignore"):
        gaps = np.where((got == wanted) | (np.isnan(got) & np.isnan(wanted)), 0, np.abs(got - wanted))
    return np.where(np.isnan(gaps) | (exact & (gaps >= 0.5)), np.inf, np.where(exact, 0, gaps / scales))


def _distances(got: Array, wanted: Array, columns: Columns) -> tuple[Array, Array]:
    """Return distances as [got, wanted], over the columns that tell rows apart: with the exact ones, and without."""
    scales, (loose, unlike) = _scales(wanted, columns), np.zeros((2, len(got), len(wanted)), np.float32)
    boxed = [] if columns["box"] is None else range(columns["box"], columns["box"] + 4)
    first = [*boxed, *columns["exact"], *([] if columns["score"] is None else [columns["score"]])]
    for column in list(dict.fromkeys([*first, *range(got.shape[1])]))[:_KEY_COLUMNS]:
        exact = column in columns["exact"]
        gaps = _gaps(got[:, column, None], wanted[:, column], scales[:, column], exact)
        np.maximum(unlike if exact else loose, gaps, out=unlike if exact else loose, casting="unsafe")
    return np.maximum(loose, unlike), loose


def _pairs(distances: Array) -> Array:
    """Pair rows one to one, the nearest first. Most rows are each other's nearest, and need no sorting."""
    nearest = distances.argmin(axis=1)
    mutual = np.flatnonzero(distances.argmin(axis=0)[nearest] == np.arange(len(distances)))
    pairs = {int(row): int(nearest[row]) for row in mutual if distances[row, nearest[row]] <= _FARTHEST}
    taken, rest = set(pairs.values()), distances.copy()
    rest[list(pairs)] = rest[:, list(taken)] = np.inf
    rows, others = np.nonzero(rest <= _FARTHEST)
    order = np.argsort(rest[rows, others], kind="stable")
    for row, other in zip(rows[order].tolist(), others[order].tolist()):
        if row not in pairs and other not in taken:
            pairs[row] = other
            taken.add(other)
    return np.array(list(pairs.items()), np.intp).reshape(-1, 2)


def _overlaps(boxes: Array, others: Array) -> Array:
    sides = np.minimum(boxes[:, None, 2:], others[:, 2:]) - np.maximum(boxes[:, None, :2], others[:, :2])
    shared = sides.clip(0).prod(axis=2)
    areas, other_areas = ((corners[:, 2:] - corners[:, :2]).prod(axis=1) for corners in (boxes, others))
    return np.asarray(shared / np.maximum(areas[:, None] + other_areas - shared, 1e-12))


class Matching:
    """Gives each row three distances, as shares: to its partner, to the cut-off, and to being a near-tie."""

    def __init__(self, selection: Rows, shares: list[float]) -> None:
        self._selection, self._columns, self._shares = selection, selection["columns"], shares
        self.names = [*selection["axes"], *filter(None, [selection["count"]])]
        counts = dict.fromkeys(("rows", "matched", "firm", "firm_matched", "tied", "strays", "confident_strays"), 0)
        self.tallies = [cast(Tally, {**counts, "stray": None, "disordered": None}) for _ in shares]
        self._worst = [-np.inf] * len(shares)

    def add(self, got: Feed, expected: Feed, sample: str, step: int) -> bool:
        """Match one step's rows. Return False if the two sides do not have the same lists and columns."""
        ours, theirs = (tables.tables(self._selection, side, self._columns["score"]) for side in (got, expected))
        if ours is None or theirs is None or [r.shape[1] for r, _ in ours] != [r.shape[1] for r, _ in theirs]:
            return False
        for table, other in zip(ours, theirs):
            self._match(table, other, sample, step)
        return True

    def _scores(self, rows: Array) -> Array:
        """Return the scores as shares of their scale. Without any scores, no row is near a cut-off."""
        score = self._columns["score"]
        return np.full(len(rows), np.inf) if score is None else rows[:, score] / self._columns["scales"][score]

    def _from_the_cut(self, side: Table, other: Table) -> Array:
        if (score := self._columns["score"]) is None:
            return self._scores(side.rows)
        cut = self._selection["threshold"] / self._columns["scales"][score]
        if len(other.rows) >= (1 if other.full and self._selection["fixed"] else _LONG):
            cut = max(cut, self._scores(other.rows).min())
        return np.nan_to_num(self._scores(side.rows) - cut, nan=np.inf, posinf=np.inf)

    def _from_a_tie(self, rows: Array, other: Array, loose: Array) -> Array:
        """The other side may have suppressed a row for one that overlaps it, or given it its second-best class."""
        distances = loose.min(axis=1, initial=np.inf) if self._selection["voted"] else np.full(len(rows), np.inf)
        overlap, columns = self._selection["overlap"], self._columns
        if overlap is None or columns["box"] is None or columns["score"] is None or not len(other):
            return distances
        overlapping = _overlaps(_corners(rows, columns), _corners(other, columns)) >= overlap - _OVERLAP_SLACK
        lead = np.where(overlapping, self._scores(rows)[:, None] - self._scores(other), np.inf)
        return np.asarray(np.minimum(distances, np.nan_to_num(lead, nan=np.inf, posinf=np.inf).min(axis=1)))

    def _from_the_last_of_its_class(self, rows: Array, side: Table, other: Table) -> Array:
        """NMS may keep only so many rows of each class. Both sides then have that many, and the last may be another."""
        distances, exact = np.full(len(rows), np.inf), self._columns["exact"]
        if self._selection["overlap"] is None or self._columns["score"] is None:
            return distances
        for index, (row, score) in enumerate(zip(rows, self._scores(rows))):
            ours, theirs = (table.rows[(table.rows[:, exact] == row[exact]).all(axis=1)] for table in (side, other))
            if len(ours) == len(theirs) >= _CROWDED:
                distances[index] = np.nan_to_num(abs(score - self._scores(theirs).min()), nan=np.inf)
        return distances

    def _match(self, ours: Table, theirs: Table, sample: str, step: int) -> None:
        distances, loose = _distances(ours.rows, theirs.rows, self._columns)
        pairs = _pairs(distances) if distances.size else np.zeros((0, 2), np.intp)
        got, wanted = ours.rows[pairs[:, 0]], theirs.rows[pairs[:, 1]]
        exact = np.isin(np.arange(got.shape[1]), self._columns["exact"])
        apart = _gaps(got, wanted, _scales(wanted, self._columns), exact).max(axis=1, initial=0)
        for side, (this, other, near) in enumerate(((ours, theirs, loose), (theirs, ours, loose.T))):
            partner = np.full(len(this.rows), np.inf)
            partner[pairs[:, side]] = apart
            odd = np.flatnonzero(partner > min(self._shares))
            tie = np.full(len(this.rows), np.inf)
            tie[odd] = self._from_a_tie(this.rows[odd], other.rows, near[odd])
            alone = np.flatnonzero(np.isinf(partner))
            tie[alone] = np.minimum(tie[alone], self._from_the_last_of_its_class(this.rows[alone], this, other))

            def stray(row: int, this: Table = this, other: Table = other, near: Array = near) -> Stray:
                nearest = other.rows[near[row].argmin()][:_SHOWN] if len(other.rows) else None
                shown = [None if r is None else np.nan_to_num(r).tolist() for r in (this.rows[row][:_SHOWN], nearest)]
                return Stray(row=shown[0] or [], nearest=shown[1], ours=this is ours, sample=sample, step=step)

            scores, cut = self._scores(this.rows), self._from_the_cut(this, other)
            rises = np.diff(scores) if self._columns["ordered"] and this is ours else np.zeros(0)
            for index, (share, tally) in enumerate(zip(self._shares, self.tallies)):
                matched, firm = partner <= share, cut > share
                strays = np.flatnonzero(firm & ~matched & (tie > share))
                tally["rows"] += len(matched)
                tally["matched"] += int(matched.sum())
                tally["firm"] += int(firm.sum())
                tally["firm_matched"] += int((firm & matched).sum())
                tally["tied"] += int((firm & ~matched).sum()) - len(strays)
                tally["strays"] += len(strays)
                tally["confident_strays"] += int((np.isfinite(scores[strays]) & (scores[strays] >= _CONFIDENT)).sum())
                if len(lost := strays if len(strays) else np.flatnonzero(firm & ~matched)):
                    row = int(lost[np.nan_to_num(scores[lost]).argmax()])
                    if (rank := min(np.nan_to_num(scores[row]), 2) + 4 * bool(len(strays))) > self._worst[index]:
                        self._worst[index], tally["stray"] = rank, stray(row)
                if not tally["disordered"] and (rises > share).any():
                    tally["disordered"] = stray(int(rises.argmax()) + 1)
