"""The business terms that one caller may be shown, and those that a question uses."""

from collections.abc import Iterator, Mapping

from query_runtime.ask.context.redaction import Redactor, redactor_for
from query_runtime.ask.context.words import content_stems, mentions, stems
from query_runtime.catalog import View
from query_runtime.memo import IdentityMemo
from snapshot_builder.spec.tables import Meaning, Term

_VISIBLE = IdentityMemo[dict[str, Term]](256)


def visible_glossary(view: View) -> dict[str, Term]:
    """Return today's glossary without the terms, meanings and synonyms that name something ungranted.

    A meaning's `report` may still be one that the caller cannot run.
    """
    return dict(_VISIBLE.get(view.basis, None, lambda: dict(_visible_terms(view))))


def _visible_terms(view: View) -> Iterator[tuple[str, Term]]:
    redactor = redactor_for(view)
    for name, term in view.today.glossary.items():
        meanings = dict(_visible_meanings(term, redactor))
        # Half a definition would be a wrong one, so it goes whole.
        if redactor.reveals(name) or redactor.reveals(term.definition or ""):
            continue
        if meanings or term.definition is not None:
            synonyms = tuple(each for each in term.synonyms if not redactor.reveals(each))
            yield name, term.model_copy(update={"meanings": meanings, "synonyms": synonyms})


def _visible_meanings(term: Term, redactor: Redactor) -> Iterator[tuple[str, Meaning]]:
    for label, meaning in term.meanings.items():
        if not (redactor.reveals(label) or redactor.reveals(meaning.definition)):
            secret = redactor.reveals(meaning.report or "")
            yield label, meaning.model_copy(update={"report": None}) if secret else meaning


def definitions(term: Term) -> list[str]:
    return [term.definition] if term.definition else [each.definition for each in term.meanings.values()]


def terms_used(question: str, glossary: Mapping[str, Term]) -> dict[str, Term]:
    """Find the terms that a question uses, in any word order, and then those that their definitions use."""
    asked = set(stems(question))
    used = {
        name: term
        for name, term in glossary.items()
        if any(
            (wanted := content_stems(form)) and asked.issuperset(wanted)
            for form in (name, *term.synonyms, *term.meanings)
        )
    }
    defining = stems(" ".join(text for term in used.values() for text in definitions(term)))
    return used | {name: term for name, term in glossary.items() if mentions(defining, name)}
