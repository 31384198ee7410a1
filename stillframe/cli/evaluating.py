"""Commands that measure how well questions are answered."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from snapshot_builder.spec.errors import Outcome, counted
from stillframe.cli.querying import User, pairs_of
from stillframe.cli.session import Reply, project_of

app = typer.Typer()
PANEL = "Evaluate"

NewSuite = Annotated[Path, typer.Option("--out", metavar="SUITE", help="The YAML file to write.")]


@app.command("eval", rich_help_panel=PANEL)
def run_suite(
    context: typer.Context,
    suite: Annotated[Path, typer.Argument(help="A YAML file of cases, or its name in evals/.")],
    predictions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="JSON Lines of {id, sql}. Without it, `ask` answers.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The model that answers, and judges subjective cases.")
    ] = None,
    model_url: Annotated[
        str | None, typer.Option(metavar="URL", help="The model's OpenAI-compatible address.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="REPORT", help="Save the report as JSON.")] = None,
    baseline: Annotated[
        Path | None, typer.Option(metavar="REPORT", help="Fail if a case got worse since this saved run.")
    ] = None,
    threshold: Annotated[
        list[str] | None,
        typer.Option(metavar="RATE=FRACTION", help="Fail below this, as in execution_accuracy=0.9."),
    ] = None,
    tag: Annotated[
        list[str] | None, typer.Option("--tag", metavar="TAG", help="Run only the cases with such a tag.")
    ] = None,
    snapshot: Annotated[
        str | None, typer.Option(metavar="NAME", help="For cases that name none. By default the newest.")
    ] = None,
    no_context: Annotated[bool, typer.Option("--no-context", help="Do not score the context.")] = False,
) -> Reply:
    """Score predictions or a model against a suite of questions with known answers.

    Example: stillframe eval evals/orders.yaml --predictions evals/gold.jsonl
    """
    from stillframe.cli.eval_display import report_lines
    from stillframe.evaluation import evaluate

    thresholds = _fractions(threshold)
    with _progress(shown=sys.stderr.isatty() and not context.obj.as_json) as progress:
        report = evaluate(
            project_of(context),
            suite,
            predictions=predictions,
            model=model,
            model_url=model_url,
            baseline=baseline,
            thresholds=thresholds,
            snapshot=snapshot,
            tags=tag or (),
            context=not no_context,
            out=out,
            progress=progress,
        )
    return Reply(
        report.model_dump(mode="json"), report_lines(report) + (["", f"Wrote {out}."] if out else [])
    )


def _fractions(items: list[str] | None) -> dict[str, float]:
    try:
        return {name: float(values[-1]) for name, values in pairs_of("--threshold", items).items()}
    except ValueError:
        raise typer.BadParameter(
            "give a fraction, as in execution_accuracy=0.9.", param_hint="--threshold"
        ) from None


@contextmanager
def _progress(*, shown: bool) -> Iterator[Callable[[int, int], None] | None]:
    if not shown:
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Cases", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


@app.command("eval-compare", rich_help_panel=PANEL)
def compare_runs(
    before: Annotated[Path, typer.Argument(help="A report that `eval --out` saved.")],
    after: Annotated[Path, typer.Argument(help="A later one.")],
) -> Reply:
    """Compare two saved runs case by case, and fail if one got worse."""
    from query_runtime.evals.regression import regression_error
    from stillframe import evaluation
    from stillframe.cli.eval_display import comparison_lines

    comparison = evaluation.compare_runs(before, after)
    data = comparison.model_dump(mode="json")
    if error := regression_error(comparison):
        data |= {"outcome": Outcome.REJECTED, "error": error.model_dump()}
    return Reply(data, comparison_lines(comparison))


@app.command("eval-import", rich_help_panel=PANEL)
def import_suite(
    questions: Annotated[Path, typer.Argument(help="A Spider or BIRD file of questions, such as dev.json.")],
    out: NewSuite,
    database: Annotated[
        str | None, typer.Option(metavar="DB_ID", help="The database that the project was started from.")
    ] = None,
    user: User = "owner",
    predictions_out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the gold SQL as predictions.")
    ] = None,
    answers: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Convert these Spider or BIRD predictions in place of the gold SQL."
        ),
    ] = None,
) -> Reply:
    """Make a suite of the Spider or BIRD questions on one database.

    Example: stillframe eval-import dev.json --database superhero --out evals/superhero.yaml
    """
    from stillframe import evaluation

    if answers and not predictions_out:
        raise typer.BadParameter("name the file to write with --predictions-out.", param_hint="--answers")
    imported = evaluation.import_suite(
        questions, out, database=database, user=user, predictions_out=predictions_out, answers=answers
    )
    cases, predictions = len(imported.suite["cases"]), len(imported.predictions) if predictions_out else 0
    lines = [f"Wrote {counted(cases, 'case')} on {imported.database} to {out}."]
    if predictions_out:
        lines.append(f"Wrote {counted(predictions, 'prediction')} to {predictions_out}.")
    return Reply(
        {"suite": str(out), "database": imported.database, "cases": cases, "predictions": predictions}, lines
    )


@app.command("eval-draft", rich_help_panel=PANEL)
def draft_suite(
    context: typer.Context,
    user: User,
    out: NewSuite,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="The most cases, newest first.")] = 100,
) -> Reply:
    """Draft cases from the questions that were retried and the answers that were marked wrong.

    Example: stillframe eval-draft --as auditor --out evals/drafts.yaml
    """
    from stillframe import evaluation

    cases = evaluation.draft_suite(project_of(context), out, user=user, limit=limit)
    said = (
        f"Wrote {counted(len(cases), 'draft')} to {out}. Give each its expected answer, and remove `draft`."
        if cases
        else f"No request that {user} may see was retried or marked wrong. Nothing was written."
    )
    return Reply({"suite": str(out) if cases else None, "cases": cases}, [said])
