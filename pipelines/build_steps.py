"""The steps before a build's last one. A small build has no plan, and hands nothing on."""

from collections.abc import Iterator, Sequence
from typing import Any

import dagster as dg

from pipelines.handover import clear_handover, fanned_out, handed_on
from pipelines.resources import ProjectResource
from snapshot_builder.build import steps
from snapshot_builder.build.plan import BuildPlan, Dealt, FoldedShard
from snapshot_builder.build.publish import Built, Shards
from snapshot_builder.spec.model import Frozen
from snapshot_builder.store.readiness import latest_cutoff
from stillframe.project import Project


class StepConfig(dg.Config):
    # Without one, the run's partition.
    cutoff: str | None = None

    def cutoff_in(self, context: dg.OpExecutionContext) -> str:
        return context.partition_key if self.cutoff is None else self.cutoff


class DealTask(Frozen):
    plan: BuildPlan
    number: int


class FoldTask(Frozen):
    plan: BuildPlan
    dealt: list[Dealt]
    shard: int


@dg.op(
    ins={"after": dg.In(dg.Nothing)},
    # The plan is a dynamic output too: where an optional one is missing, Dagster skips all later steps.
    out={"plans": fanned_out(BuildPlan), "deals": fanned_out(DealTask)},
    description="Decide whether the build is large enough for shards.",
)
def plan_build(
    context: dg.OpExecutionContext, config: StepConfig, project: ProjectResource
) -> Iterator[dg.DynamicOutput[Any]]:
    with project.opened() as opened:
        store, contract, text = (
            opened.store,
            opened.follow_contract(opened.contract()),
            config.cutoff_in(context),
        )
        latest = latest_cutoff(contract, store.journal.history()) if text == "latest" else None
        cutoff = latest or contract.parse_cutoff(text)
        plan = steps.plan_build(store, contract, cutoff, opened.settings.workers.events_per_shard)
    if plan:
        yield dg.DynamicOutput(plan, "plan", "plans", {"deals": len(plan.deals), "shards": plan.shards})
        for number in range(len(plan.deals)):
            yield dg.DynamicOutput(DealTask(plan=plan, number=number), str(number), "deals")


@dg.op(out=handed_on(Dealt), description="Deal some deliveries' events into the shards.")
def deal_events(task: DealTask, project: ProjectResource) -> Dealt:
    with project.opened() as opened:
        return steps.deal_step(opened.store, task.plan, task.number)


# Dagster does not let one step both collect the deals and be one of many.
@dg.op(out=fanned_out(FoldTask), description="Tell each shard where its events are.")
def list_shards(
    plans: list[BuildPlan], dealt: list[Dealt], project: ProjectResource
) -> Iterator[dg.DynamicOutput[FoldTask]]:
    for plan in plans:
        with project.opened():
            by_shard = steps.dealt_by_shard(plan, dealt)
        for shard, own in enumerate(by_shard):
            yield dg.DynamicOutput(FoldTask(plan=plan, dealt=own, shard=shard), str(shard))


@dg.op(out=handed_on(FoldedShard), description="Fold and check one shard.")
def fold_shard(task: FoldTask, project: ProjectResource) -> FoldedShard:
    with project.opened() as opened:
        return steps.fold_step(opened.store, task.plan, task.dealt, task.shard)


def folded_shards(retries: dg.RetryPolicy, after: Sequence[Any] = ()) -> tuple[Any, Any]:
    """Add the steps to the graph that is being composed, and return the inputs of its last one."""
    plans, deals = plan_build(**({"after": list(after)} if after else {}))
    dealt = deals.map(deal_events.with_retry_policy(retries))
    shards = list_shards(plans.collect(), dealt.collect())
    return plans.collect(), shards.map(fold_shard.with_retry_policy(retries)).collect()


def publish(
    context: dg.OpExecutionContext,
    project: Project,
    config: StepConfig,
    plans: list[BuildPlan],
    folded: list[FoldedShard],
) -> Built:
    if not plans:
        return project.build(config.cutoff_in(context))
    built = project.build(plans[0].cutoff, Shards(plans[0], folded))
    clear_handover(context, project)
    return built
