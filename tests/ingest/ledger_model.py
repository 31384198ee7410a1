"""A plain model of deliveries, corrections and contract edits. It shares no code with the product."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta

HOURS_AHEAD = {"UTC": 0, "Asia/Tokyo": 9}


@dataclass(eq=False)
class File:
    name: str
    # Each is the cells id, shop, at, amount and note.
    rows: list
    id: str = ""
    counts: bool = True
    overwrites: bool = False
    # The settings that an override keeps for it.
    kept: dict = field(default_factory=dict)


@dataclass
class Model:
    mode: str
    settings: dict = field(default_factory=lambda: {"zone": "UTC", "scale": None, "notes": True})
    files: list = field(default_factory=list)
    # Each is a list of files and row numbers.
    retractions: list = field(default_factory=list)

    @property
    def live(self):
        return [file for file in self.files if file.counts]

    def value(self, file, row):
        (id, shop, at, amount, note), settings = file.rows[row], self.settings | file.kept
        instant = datetime.fromisoformat(at) - timedelta(hours=HOURS_AHEAD[settings["zone"]])
        return (
            id,
            shop,
            instant,
            int(amount) * 10 ** (settings["scale"] or 0),
            (note or None) if settings["notes"] else None,
        )

    def is_retracted(self, file, row):
        return any((file, row) in lines for lines in self.retractions)

    def values(self, file):
        return [self.value(file, row) for row in range(len(file.rows)) if not self.is_retracted(file, row)]

    def partitions(self, file):
        found = {}
        for value in self.values(file):
            found.setdefault((value[1], value[2].date()), Counter())[value] += 1
        return found

    def events(self, files=None):
        files = self.live if files is None else files
        if self.mode == "replace":
            last = {part: rows for file in files for part, rows in self.partitions(file).items()}
            return sum(last.values(), Counter())
        values = [value for file in files for value in self.values(file)]
        return Counter(set(values) if self.mode == "id" else values)

    def contradicts_itself(self):
        if self.mode == "id":
            return len({value[0] for value in self.events()}) < len(self.events())
        return self.mode == "replace" and any(
            self._lost(self.live[:at], file) for at, file in enumerate(self.live) if not file.overwrites
        )

    def _lost(self, earlier, file):
        """Return the partitions in which a file lacks a row that the earlier ones have."""
        parts = self.partitions(file)
        return {
            (v[1], v[2].date()) for v in self.events(earlier) - sum(parts.values(), Counter())
        } & parts.keys()

    def ingest(self, new, replaced=None):
        """Return the file's status, and record it if it is accepted."""
        is_sound = all(row[3].isdecimal() for row in new.rows)
        others = [file for file in self.files if file is not replaced and file.rows == new.rows]
        if any(file.counts for file in others) and not (replaced and self.mode == "replace"):
            if replaced and not self._shares(replaced, new):
                replaced.counts = False
            return "duplicate"
        if others and not replaced:
            return "retracted"
        if not is_sound:
            return "rejected"
        staying = [file for file in self.live if file is not replaced or self._shares(file, new)]
        own, before = self.values(new), self.events()
        retracted = [self.value(*lines[0]) for lines in self.retractions]
        if self.mode != "append" and not replaced:
            status = None
            for gone in (file for file in self.files if not file.counts):
                theirs = {self.value(gone, row) for row in range(len(gone.rows))}
                if theirs.intersection(own).difference(before, retracted):
                    is_whole = len(own) == len(gone.rows) and theirs.issuperset(own)
                    status = "retracted" if is_whole or status == "retracted" else "rejected"
            if status:
                return status
        repeats = (
            []
            if self.mode != "id"
            else [
                (lines, row)
                for lines, value in zip(self.retractions, retracted, strict=True)
                for row in range(len(own))
                if own[row] == value and value not in before
            ]
        )
        if self.mode == "id":
            kept = {value for row, value in enumerate(own) if row not in [each for _, each in repeats]}
            together = kept.union(self.events(staying))
            if len({value[0] for value in together}) < len(together):
                return "rejected"
        elif self.mode == "replace" and self._lost(staying, new) - (
            self.partitions(replaced).keys() if replaced else set()
        ):
            return "rejected"
        if replaced and self._shares(replaced, new) and not self._lost(staying, new):
            is_retry = any(file.counts and file.overwrites and file.rows == new.rows for file in self.files)
            if not is_retry and self.partitions(replaced).keys() - self.partitions(new).keys():
                return "nothing_replaced"
        if replaced and self.mode == "append":
            repeats = self._carried(replaced, own)
        for lines, row in repeats:
            lines.append((new, row))
        if replaced:
            replaced.counts = new.overwrites = replaced in staying
        self.files.append(new)
        return "accepted"

    def _carried(self, old, own):
        """Pair each retracted line of a replaced file with an equal row that the file's other lines leave over."""
        left, pairs = list(own), []
        for value in self.values(old):
            if value in left:
                left[left.index(value)] = None
        for lines in self.retractions:
            for value in (self.value(file, row) for file, row in lines if file is old):
                if value in left:
                    pairs.append((lines, left.index(value)))
                    left[left.index(value)] = None
                    break
        return pairs

    def _shares(self, old, new):
        return self.mode == "replace" and bool(self.partitions(old).keys() & self.partitions(new).keys())

    def retract(self, id):
        lines = [
            (file, row) for file in self.live for row in range(len(file.rows)) if file.rows[row][0] == id
        ]
        self.retractions.append([line for line in lines if not self.is_retracted(*line)])
