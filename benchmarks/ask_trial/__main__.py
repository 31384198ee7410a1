"""Run the trial: python -m benchmarks.ask_trial PUBLIC_DATA WORK --set held-out"""

import argparse
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from benchmarks.ask_trial.databases import RETAIL, Copy
from benchmarks.ask_trial.questions import SETS, Question, load
from benchmarks.ask_trial.recordings import Pending, Recordings
from benchmarks.ask_trial.sides import Respondent, Response, bare, through_ask, verdict
from query_runtime.ask.model.language_model import LanguageModel
from query_runtime.ask.model.providers import ProvidedModel
from snapshot_builder.spec.errors import StillframeError
from snapshot_builder.spec.settings import ModelSettings
from stillframe.project import Project

SIDES = ("bare", "ask")
_GROUPS: dict[str, Callable[[Question], bool]] = {
    "answerable": lambda question: bool(question.gold),
    "  stripped": lambda question: bool(question.gold) and question.stripped,
    "  periods": lambda question: question.kind == "period",
    "  traps": lambda question: question.kind == "trap",
    "  Spider's": lambda question: question.spider is not None,
    "unanswerable": lambda question: question.kind == "unanswerable",
    "ambiguous": lambda question: question.kind == "ambiguous",
}
_COLUMNS = ("questions", "right", "at once", "wrong", "asked", "refused", "failed", "pending")


class Scored(NamedTuple):
    question: Question
    response: Response
    verdict: str
    replies: int


def run(
    side: str, questions: list[Question], source: Recordings | LanguageModel, public_data: Path, work: Path
) -> Iterator[Scored]:
    for _, (*group,) in groupby(questions, lambda question: question.copy):
        copy = Copy(group[0], public_data, work)
        with ExitStack() as stack:
            project = stack.enter_context(Project(copy.project())) if side == "ask" else None
            for question in group:
                model = Respondent(question, source)
                try:
                    response = (
                        through_ask(question, project, model) if project else bare(question, copy, model)
                    )
                except Pending:
                    response = Response("pending")
                yield Scored(question, response, verdict(question, copy, response), model.replies)


def table(title: str, results: list[Scored]) -> str:
    lines = [f"{title:<18}" + "".join(f"{column:>10}" for column in _COLUMNS)]
    for name, belongs in _GROUPS.items():
        group = [each for each in results if belongs(each.question)]
        counts = Counter(each.verdict for each in group)
        counts["questions"] = len(group)
        counts["at once"] = sum(each.verdict == "right" and each.replies <= 1 for each in group)
        lines.append(f"{name:<18}" + "".join(f"{counts[column]:>10}" for column in _COLUMNS))
    return "\n".join(lines)


def miss(scored: Scored, copy: Copy) -> str:
    question, response = scored.question, scored.response
    lines = [
        f"{scored.verdict}: {question.id}, {question.copy}, {question.kind}",
        question.text,
        response.text,
    ]
    if response.kind == "rows":
        lines.append(f"Found {len(response.rows)} rows: {response.rows[:3]}")
    if question.gold:
        gold = copy.rows(question.gold)
        lines += [f"Gold: {question.gold}", f"Expected {len(gold)} rows: {gold[:3]}"]
    return "\n    ".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ask_trial")
    parser.add_argument("public_data", type=Path)
    parser.add_argument("work", type=Path, help="holds copies, projects, pending prompts and new replies")
    parser.add_argument("--set", choices=SETS, default=SETS[0])
    parser.add_argument("--side", choices=SIDES, help="by default both")
    parser.add_argument("--show", action="store_true", help="list each miss with its SQL and the gold")
    parser.add_argument("--fresh", action="store_true", help="ask again where the prompt has changed")
    parser.add_argument("--recordings", type=Path, default=Path(__file__).parent / "replies")
    parser.add_argument("--model", help="a live model, in place of the recordings")
    parser.add_argument("--model-url")
    options = parser.parse_args()
    public_data, work = options.public_data, options.work
    for name in ("northwind", "chinook", RETAIL, "spider"):
        if not (public_data / name).is_dir():
            parser.error(f"{public_data} has no folder {name}. Give the folder of the public data.")
    questions = load(options.set, public_data)
    is_live = options.model or options.model_url
    live = ProvidedModel(ModelSettings(name=options.model, url=options.model_url)) if is_live else None
    for side in [options.side] if options.side else SIDES:
        name = f"{options.set}-{side}"
        source = live or Recordings(name, options.recordings, work, fresh=options.fresh)
        if isinstance(source, Recordings):
            source.take_in()
        results = list(run(side, questions, source, public_data, work))
        print(table(name, results))
        if isinstance(source, Recordings):
            print(f"Questions with a stale reply: {len(source.stale)}")
            for path in source.write_pending():
                print(f"Pending: {path}")
        for each in results if options.show else ():
            if each.verdict not in ("right", "pending"):
                print(miss(each, Copy(each.question, public_data, work)))
        print()


if __name__ == "__main__":
    try:
        main()
    except StillframeError as error:
        raise SystemExit(error.message) from None
