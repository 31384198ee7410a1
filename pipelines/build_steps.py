"""The steps before a build's last one. A small build has no plan, and hands nothing on."""

from collections.abc import Iterator, Mapping
from typing import Any

import dagster as dg

from snapshot_builder.build import steps
from snapshot_builder.build.plan import BuildPlan, Dealt, FoldedShard
from snapshot_builder.build.publish import Built, Shards
from snapshot_builder.spec.model import Frozen
from snapshot_builder.store.readiness import latest_cutoff
from stillframe.project import Project

from .dataset import Dataset
from .handover import Handover, clear_handover
from .opening import opened


class StepConfig(dg.Config):
    # Without one, the run's partition.
    cutoff: str | None = None


class DealTask(Frozen):
    plan: BuildPlan
    number: int


class FoldTask(Frozen):
    plan: BuildPlan
    dealt: list[Dealt]
    shard: int


class BuildSteps:
    """An op's name must be unique in a code location. In their graphs they go by their short names."""

    def __init__(self, dataset: Dataset, handover: Handover) -> None:
        self.dataset, self.handover = dataset, handover

        @dg.op(
            name=f"{dataset.name}__deal_events",
            out=handover.one(Dealt),
            description="Deal some deliveries' events into the shards.",
            retry_policy=dataset.retries,
        )
        def deal_events(task: DealTask) -> Dealt:
            with opened(dataset.folder) as project:
                return steps.deal_step(project.store, task.plan, task.number)

        # Dagster does not let one step both collect the deals and be one of many.
        @dg.op(
            name=f"{dataset.name}__list_shards",
            out=handover.many(FoldTask),
            description="Tell each shard where its events are.",
        )
        def list_shards(plans: list[BuildPlan], dealt: list[Dealt]) -> Iterator[dg.DynamicOutput[FoldTask]]:
            for plan in plans:
                with opened(dataset.folder):
                    by_shard = steps.dealt_by_shard(plan, dealt)
                for shard, own in enumerate(by_shard):
                    yield dg.DynamicOutput(FoldTask(plan=plan, dealt=own, shard=shard), str(shard))

        @dg.op(
            name=f"{dataset.name}__fold_shard",
            out=handover.one(FoldedShard),
            description="Fold and check one shard.",
            retry_policy=dataset.retries,
        )
        def fold_shard(task: FoldTask) -> FoldedShard:
            with opened(dataset.folder) as project:
                return steps.fold_step(project.store, task.plan, task.dealt, task.shard)

        self._ops = deal_events, list_shards, fold_shard

    def compose(self, graph: str, after: Mapping[str, Any]) -> tuple[Any, Any]:
        """Add the steps to the graph that is being composed, and return the inputs of its last one."""
        dataset, handover = self.dataset, self.handover

        @dg.op(
            name=f"{graph}__plan_build",
            ins={name: dg.In(dg.Nothing) for name in after},
            # The plan is a dynamic output too: where an optional one is missing, Dagster skips all later steps.
            out={"plans": handover.many(BuildPlan), "deals": handover.many(DealTask)},
            description="Decide whether the build is large enough for shards.",
        )
        def plan_build(context: dg.OpExecutionContext, config: StepConfig) -> Iterator[dg.DynamicOutput[Any]]:
            with opened(dataset.folder) as project:
                plan = _plan(project, self._cutoff(context, config))
            if plan:
                yield dg.DynamicOutput(
                    plan, "plan", "plans", {"deals": len(plan.deals), "shards": plan.shards}
                )
                for number in range(len(plan.deals)):
                    yield dg.DynamicOutput(DealTask(plan=plan, number=number), str(number), "deals")

        deal, list_shards, fold = (op.alias(op.name.rpartition("__")[2]) for op in self._ops)
        plans, deals = plan_build.alias("plan_build")(**after)
        shards = list_shards(plans.collect(), deals.map(deal).collect())
        return plans.collect(), shards.map(fold).collect()

    def publish(
        self,
        context: dg.OpExecutionContext,
        project: Project,
        config: StepConfig,
        plans: list[BuildPlan],
        folded: list[FoldedShard],
    ) -> Built:
        if not plans:
            return project.build(self._cutoff(context, config))
        built = project.build(plans[0].cutoff, Shards(plans[0], folded))
        clear_handover(context, project)
        return built

    def _cutoff(self, context: dg.OpExecutionContext, config: StepConfig) -> str:
        return self.dataset.cutoff_of(context) if config.cutoff is None else config.cutoff


def _plan(project: Project, text: str) -> BuildPlan | None:
    store, contract = project.store, project.follow_contract(project.contract())
    latest = latest_cutoff(contract, store.journal.history()) if text == "latest" else None
    cutoff = latest or contract.parse_cutoff(text)
    return steps.plan_build(store, contract, cutoff, project.settings.workers.events_per_shard)
