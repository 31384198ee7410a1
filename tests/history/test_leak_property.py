"""Whatever is edited, corrected or pruned, no interface shows a user a value that today's rules keep from them.

Every sale has an amount and an address of its own, so wherever one turns up it names its row.
"""

import random
import re

import pytest
from hypothesis import settings

from stillframe.service import auditing
from tests.history.branches import CUTOFF, contract, policy, set_contract, set_policy
from tests.projects import write

FORMULAS = {
    "branch": {"A": "A", "B": "B", "C": "C"},
    "CASE WHEN branch = 'B' THEN 'A' ELSE branch END": {"A": "A", "B": "A", "C": "C"},
    "translate(branch, 'ABC', 'BCA')": {"A": "B", "B": "C", "C": "A"},
}
USERS = ("a", "b", "both", "audit-a", "audit-both")
GRANTS = (["A"], ["B"], ["A", "B"], ["B", "C"], "*")
SALES = range(1, 7)


class World:
    """The project, and a plain model of who may see what."""

    def __init__(self, make_project, chance):
        self.chance, self.formula, self.is_masked = chance, "branch", False
        self.key = chance.choice([["id"], ["branch", "id"], []])
        self.grants = {user: chance.choice(GRANTS) for user in USERS}
        # Each sale's branches as delivered, oldest first; and the last of them that was built, with its formula.
        self.branches = {id: [chance.choice("ABC")] for id in SALES}
        self.project = make_project(self.contract(), policy(**self.users()))
        self.files, self.asked, self.shown = [], [], 0
        self.deliver(SALES)
        self.build()

    def contract(self):
        whole = contract(
            sql=f"SELECT id, ts, {self.formula} AS branch, amt, coalesce(NULL, email) AS contact FROM events",
            key=self.key,
        )
        whole["tables"]["t"]["columns"]["contact"] = "text"
        whole["sources"]["events"]["fields"]["email"] = {"type": "text", "mask": self.is_masked}
        return whole

    def users(self):
        return {
            user: ("auditor" if "audit" in user else "reader", each) for user, each in self.grants.items()
        }

    def deliver(self, ids):
        # A corrected form has another time, so that it is never one that was retracted.
        lines = [
            f"{id},2026-09-01T10:00:{len(self.branches[id]):02}Z,{self.branches[id][-1]},77700{id},p{id}@example.org\n"
            for id in ids
        ]
        self.files.append(
            write(self.project, f"{len(self.files)}.csv", "id,ts,branch,amt,email\n" + "".join(lines))
        )
        self.project.ingest(self.files[-1], complete_through=CUTOFF)

    def build(self):
        self.project.build(CUTOFF)
        self.built = self.formula, {id: each[-1] for id, each in self.branches.items()}

    def move(self):
        id = self.chance.choice(SALES)
        self.project.retract(id, reason="another branch")
        if self.chance.random() < 0.3:
            self.project.build(CUTOFF)
        self.branches[id].append(self.chance.choice("ABC"))
        self.deliver([id])
        self.build()

    def edit_formula(self):
        self.formula = self.chance.choice(list(FORMULAS))
        set_contract(self.project, self.contract())

    def edit_mask(self):
        self.is_masked = not self.is_masked
        set_contract(self.project, self.contract())
        self.project.ingest(*self.files, reread=True, reason="the mask")

    def edit_policy(self):
        self.grants[self.chance.choice(USERS)] = self.chance.choice(GRANTS)
        set_policy(self.project, **self.users())

    def prune(self):
        self.project.prune(keep_versions=2, apply=True)

    def check(self, user, reply, *, as_delivered_earlier=False):
        text, (formula, built) = repr(reply), self.built
        assert not (self.is_masked and "@example.org" in text)
        for id in map(int, re.findall(r"\b77700(\d)\b", text) + re.findall(r"\bp(\d)@", text)):
            # Until a version of today's contract is built, the store cannot know better than the older ones.
            known = self.branches[id] if as_delivered_earlier or formula != self.formula else [built[id]]
            scopes = {FORMULAS[self.formula][branch] for branch in known}
            assert self.grants[user] == "*" or scopes.intersection(self.grants[user]), (user, id, text)
            self.shown += 1

    def look(self, user):
        project, chance = self.project, self.chance
        names = [each.snapshot for each in project.snapshots.published()]
        for name in names[-4:]:
            self.check(user, result := project.query("SELECT amt, contact FROM t", user=user, snapshot=name))
            if result.rows:
                amt, contact = chance.choice(result.rows)
                sql = chance.choice([f"SELECT {amt} AS x FROM t", "SELECT count(*) FROM t WHERE amt = {amt}"])
                narrow = {"branch": "A" if self.grants[user] == "*" else chance.choice(self.grants[user])}
                quoting = project.query(
                    f"{sql.format(amt=amt)} -- {contact}", user=user, snapshot=name, narrow=narrow
                )
                project.mark_wrong(result.query_id, user=user, comment=f"{amt} {contact}")
                self.asked += [(user, result.query_id, False), (user, quoting.query_id, True)]
        for author, query_id, has_words in chance.sample(self.asked, min(5, len(self.asked))):
            # What users have typed themselves stays theirs, for as long as their grant does not shrink.
            if not (has_words and author == user):
                self.check(user, project.replay(query_id, user=user), as_delivered_earlier=has_words)
        for _, query_id, has_words in self.asked[-4:]:
            if not has_words:
                self.check(user, project.why(query_id, user=user))
        before, after = chance.choice(names), chance.choice(names)
        self.check(user, auditing.compare(project, user, auditing.Comparing(before=before, after=after)))
        records = auditing.search(project, user, auditing.AuditSearch(limit=1000)).records
        others = [each for each in records if (each["author"] or each["user"]) != user]
        self.check(user, others, as_delivered_earlier=True)
        assert not (self.is_masked and "@example.org" in repr(records))


@pytest.mark.heavy
@pytest.mark.parametrize("seed", range(settings().max_examples // 16))
def test_no_user_reads_a_value_that_is_not_theirs(make_project, seed):
    world = World(make_project, chance := random.Random(seed))
    steps = [world.move, world.edit_formula, world.edit_policy] * 2 + [
        world.edit_mask,
        world.build,
        world.prune,
    ]
    for step in chance.sample(steps, len(steps)):
        step()
        for user in chance.sample(USERS, 2):
            world.look(user)
    assert world.shown
