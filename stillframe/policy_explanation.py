"""What someone can see and why. It asks the gateway, so it cannot differ from what a request would get."""

from collections.abc import Callable
from typing import Any

from query_runtime.authorization import access_today
from query_runtime.catalog import View
from snapshot_builder.spec.claims import Claims
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Denied, MissingData, suggestion
from snapshot_builder.spec.grants import EVERYTHING, Access, as_lists
from snapshot_builder.spec.model import Frozen
from snapshot_builder.spec.policy import Policy
from snapshot_builder.spec.policy_file import CLAIMANT_PREFIX, POLICY_FILE, Role
from snapshot_builder.spec.standing import Place, Standing
from snapshot_builder.spec.yaml_file import YamlFile
from stillframe.policy_findings import AbsentValue, absent_of
from stillframe.project import Project


class Source(Frozen):
    file: str
    line: int
    # For a rule: its name, and the claims that made it apply.
    rule: str | None = None
    because: str = ""


class ExplainedGrant(Frozen):
    values: dict[str, Any]
    source: Source


class ExplainedTable(Frozen):
    columns: list[str] = []
    # Each column that cannot be read, with the reason.
    hidden_columns: dict[str, str] = {}
    # Why none of it can be read.
    closed: str | None = None


class PolicyExplanation(Frozen):
    user: str
    role: str
    role_source: Source
    role_defined: Source
    audit: bool
    identities: list[str]
    grants: list[ExplainedGrant]
    passed_over: list[Source]
    # Without a snapshot the tables are those of today's contract, and no report is listed.
    snapshot: str | None
    # Why that snapshot is refused to them as a whole.
    refusal: str | None
    tables: dict[str, ExplainedTable]
    reports: list[str]
    unusable_reports: list[str]
    absent_values: list[AbsentValue]


def explain_policy(
    project: Project, who: str, *, claims: Claims | None = None, snapshot: str | None = None
) -> PolicyExplanation:
    """`who` is a user's name or an identity; with `claims`, always an identity. Raises Denied with the cause."""
    gateway, (policy, today) = project.gateway(warm=False), project.files.policy_and_contract()
    name, standing = _standing(policy, who, claims)
    user, source = standing.require_user(), _locator(project, policy)
    role, view, refusal = policy.roles[user.role], None, None
    try:
        view = gateway.view(name, {"snapshot": snapshot})
    except MissingData:
        if snapshot:
            raise
    except Denied as error:
        refusal, snapshot = error.message, project.snapshots.find(name=snapshot).manifest.snapshot
    access = view.catalog.access if view else access_today(policy, name, today)
    contract = view.catalog.contract if view else today
    reports = list(gateway.usable_reports(view.catalog)) if view else []
    absent: list[AbsentValue] = []
    for dimension in contract.scope if view else ():
        assert view
        listed = [
            v for grant in user.grants if (values := grant.get(dimension, ())) != EVERYTHING for v in values
        ]
        absent += absent_of(project, view.snapshot, dimension, {value: [str(name)] for value in listed})
    return PolicyExplanation(
        user=str(name),
        role=user.role,
        role_source=source(standing.role_place),
        role_defined=source(Place(("roles", user.role))),
        audit=role.audit,
        identities=list(user.identities),
        grants=[
            ExplainedGrant(values=as_lists([grant])[0], source=source(at)) for grant, at in standing.granted
        ],
        passed_over=list(map(source, standing.passed_over)),
        snapshot=view.snapshot.manifest.snapshot if view else snapshot,
        refusal=refusal,
        tables={}
        if refusal
        else {t: _table(t, role, access, contract, today, view) for t in contract.tables},
        reports=reports,
        unusable_reports=[each for each in project.files.report_names() if view and each not in reports],
        absent_values=absent,
    )


def _standing(policy: Policy, who: str, claims: Claims | None) -> tuple[str, Standing]:
    if claims is None and (standing := policy.standing(who)).code != "unknown_user":
        return who, standing
    name, standing = policy.user_of(who.removeprefix(CLAIMANT_PREFIX), claims or {})
    if claims is None and name not in policy.names():
        hint = (
            " For someone who is let in by their token, give --claims."
            if policy.file.users_from_claims
            else ""
        )
        raise Denied(
            "unknown_user",
            f"The policy has no user or identity {who[:100]!r}.{suggestion(who, policy.names())}{hint}",
        )
    if standing.code == "unknown_user":
        raise Denied(standing.code, f"The policy gives {who[:100]!r} no access. {standing.cause}")
    return name, standing


def _locator(project: Project, policy: Policy) -> Callable[[Place], Source]:
    file = YamlFile(project.folder / POLICY_FILE, "bad_policy")

    def source(place: Place) -> Source:
        if place.line is not None:
            return Source(file=str(policy.file.users_from), line=place.line)
        rule = str(place.keys[1]) if place.keys[0] == "users_from_claims" else None
        return Source(file=POLICY_FILE, line=file.line_of(place.keys), rule=rule, because=place.because)

    return source


def _table(
    name: str, role: Role, access: Access, contract: Contract, today: Contract, view: View | None
) -> ExplainedTable:
    named = EVERYTHING if role.tables == EVERYTHING else role.tables.get(name, ())
    table, granted = contract.tables[name], access.columns.get(name, ())
    unknown = view.catalog.unknown.get(name, {}) if view else {}
    if not named:
        return ExplainedTable(closed="The role does not list it.")
    if name not in today.tables:
        return ExplainedTable(closed="Today's contract does not have it.")
    if view and name in view.catalog.closed:
        return ExplainedTable(closed=view.catalog.closed[name])
    restricted = [each for each in contract.scope if table.reach(each).restricted]
    if not any(all(grant[each] == EVERYTHING for each in restricted) for grant in access.grants):
        needed = f'It is restricted to a grant with "*" for {" and ".join(restricted)}.'
        return ExplainedTable(closed=needed if restricted else "The user has no grant.")

    def reason(column: str) -> str:
        if column in unknown:
            return "not known for this cutoff"
        if column not in today.tables[name].columns:
            return "not in today's contract"
        if named != EVERYTHING:
            return "not listed by the role"
        return "a measure of rows that other scopes share, which a role must list by name"

    hidden = {column: reason(column) for column in table.columns if column not in granted}
    return ExplainedTable(columns=list(granted), hidden_columns=hidden)
