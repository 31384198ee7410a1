"""A small PostgreSQL with Debezium's connector, as the real ones were seen to behave."""

from tests.changes.logs import UNAVAILABLE, change

KEYS = range(10)


class Simulation:
    """`sent` is what the connector sent, and `tables` the committed rows at times when it had lost nothing."""

    def __init__(self, chance):
        self.chance, self.now, self.lsn = chance, 0, 1000
        self.table = {key: [f"first {key}", key] for key in KEYS[:6]}
        self.open, self.committed, self.sent, self.tables = [], [], [], {}
        # The connector's place among the committed transactions, and the place that a restart would go back to.
        self.streamed = self.flushed = 0
        self.start_snapshot()

    def run(self, steps):
        actions = {
            self.write: 40,
            self.commit: 16,
            self.stream: 10,
            self.restart: 2,
            self.read_a_chunk: 3,
            self.blocking_snapshot: 1,
            self.lose_the_slot: 1,
        }
        for step in range(steps):
            self.chance.choices(list(actions), list(actions.values()))[0]()
            if step % (steps // 4) == steps // 4 - 1:
                self.now += 1000 - self.now % 1000
                self.tables[self.now] = dict(self.table)
                self.stream(everything=True)
        return self

    def tick(self):
        self.now += self.chance.randint(1, 40)
        return self.now

    def write(self):
        if not self.open or (len(self.open) < 3 and self.chance.random() < 0.3):
            self.open.append({"rows": {}, "changes": []})
        transaction = self.chance.choice(self.open)
        locked = {key for each in self.open if each is not transaction for key in each["rows"]}
        if len(free := [key for key in KEYS if key not in locked]) < 2:
            return
        key, other = self.chance.sample(free, 2)
        rows, self.lsn = transaction["rows"], self.lsn + 8
        old, taken = (rows.get(each, self.table.get(each)) for each in (key, other))
        kind = self.chance.choice(["delete", "move", "move", "keep note", "keep note", "update"])
        note = f"note {self.lsn}" if not old or kind == "update" else UNAVAILABLE
        new = [old[0] if note == UNAVAILABLE else note, self.lsn]
        if old and (kind == "delete" or (kind == "move" and not taken)):
            transaction["changes"].append(("d", self.lsn, None, {"id": key, "note": "", "n": 0}))
            rows[key] = None
            if kind == "delete":
                return
            key, old = other, None
        rows[key] = new
        transaction["changes"].append(
            ("u" if old else "c", self.lsn, {"id": key, "note": note, "n": self.lsn}, None)
        )

    def commit(self):
        if self.open:
            transaction = self.open.pop(self.chance.randrange(len(self.open)))
            self.table = {key: row for key, row in (self.table | transaction["rows"]).items() if row}
            self.committed.append((self.tick(), transaction["changes"]))

    def stream(self, everything=False):
        end = len(self.committed) if everything else self.chance.randint(self.streamed, len(self.committed))
        for time, changes in self.committed[self.streamed : end]:
            for op, lsn, after, before in changes:
                self.sent += [change(op, time, lsn, after, before, sent=self.tick()), *[None] * (op == "d")]
        self.streamed = end
        if self.chance.random() < 0.3:
            self.flushed = end

    def restart(self):
        self.streamed = self.flushed

    def read_a_chunk(self):
        """The rows are sent when the stream reaches their window's end. By then others have committed."""
        self.stream(everything=True)
        table = self.table
        self.commit()
        for key in sorted(table)[self.chance.randrange(4) :][:4]:
            self.read(key, table[key], self.tick(), None, "incremental")

    def blocking_snapshot(self):
        """It reads today's rows, and then the stream goes on from where it was."""
        self.lsn += 8
        self.snapshot(sequence=f'["{self.lsn}","{self.lsn}"]')

    def lose_the_slot(self):
        if self.table:
            self.start_snapshot()

    def start_snapshot(self):
        self.streamed = self.flushed = len(self.committed)
        self.lsn += 8
        self.snapshot(sequence=f'[null,"{self.lsn}"]')

    def snapshot(self, **more):
        """It notes its time a moment before it looks at the table."""
        time = self.tick()
        self.commit()
        keys = sorted(self.table)
        for key in keys:
            mark = "last" if key == keys[-1] else "first" if key == keys[0] else "true"
            self.read(key, self.table[key], time, self.lsn, mark, **more)

    def read(self, key, row, time, lsn, mark, **more):
        row = {"id": key, "note": row[0], "n": row[1]}
        self.sent.append(change("r", time, lsn, row, sent=self.tick(), snapshot=mark, **more))
