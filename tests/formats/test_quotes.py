import csv
import gzip
import io
import random

import pytest

from snapshot_builder.ingest.readers import quoting
from tests.formats.reading import advice, read, saved

FIELDS = {"id": "integer", "memo": {"type": "text", "trim": False}, "amount": "integer"}


def table(*memos, separator="\t"):
    rows = [("id", "memo", "amount"), *((str(n), memo, "5") for n, memo in enumerate(memos))]
    return "".join(separator.join(row) + "\n" for row in rows)


def memos(path, **settings):
    return [row if isinstance(row, str) else row[1] for row in read(path, FIELDS, **settings).values()]


@pytest.mark.parametrize("separator", "\t,")
def test_quotes_that_could_swallow_rows_need_a_declaration(separator, tmp_path):
    written = ['"Big Deal pizza', "soda", 'pizza 12"']
    path = saved(tmp_path, table(*written, separator=separator))
    assert read(path, FIELDS) == {2: "unclear_quote"}
    assert "`quote: none`" in advice(path, FIELDS)
    assert memos(path, quote="none") == written
    assert len(memos(path, quote="double")) == 1


def test_a_tsv_that_cannot_have_been_quoted_keeps_its_quotes(tmp_path):
    written = ['"Big" pizza', 'pizza 12"']
    assert memos(saved(tmp_path, table(*written))) == written
    assert memos(saved(tmp_path, table(*written)), quote="double") == ["stray_quote"]
    assert memos(saved(tmp_path, table(*written, '"soda"'))) == ["stray_quote"]


@pytest.mark.parametrize(
    ("memo", "declared", "needed", "meant"),
    [
        ('"Big" pizza', {}, {"quote": "none"}, '"Big" pizza'),
        (r'"say \"hi\""', {}, {"escape": "backslash"}, 'say "hi"'),
        (r'"12\""', {}, {"escape": "backslash"}, '12"'),
        (r"a\,b", {}, {"escape": "backslash"}, "a,b"),
        ('"say ""hi"""', {"quote": "none"}, {"quote": "double"}, 'say "hi"'),
    ],
)
def test_a_mismatch_is_refused_with_the_setting_that_reads_it(memo, declared, needed, meant, tmp_path):
    path = saved(tmp_path, table(memo, separator=","))
    ((setting, value),) = needed.items()
    assert f"`{setting}: {value}`" in advice(path, FIELDS, **declared)
    assert memos(path, **needed) == [meant]


@pytest.mark.parametrize("memo", [r"C:\temp", r"\N", r'"a\nb"'])
def test_a_backslash_is_never_dropped_from_before_a_letter(memo, tmp_path):
    assert memos(saved(tmp_path, table(memo)), escape="backslash") == ["stray_escape"]


def test_padding_may_follow_a_quoted_value_but_not_hide_its_start(tmp_path):
    assert read(saved(tmp_path, 'a,b\n"x" ,1\n'), {"a": "text", "b": "integer"}) == {2: ("x", 1)}
    assert memos(saved(tmp_path, table(' "x"', separator=","))) == ["stray_quote"]


def test_single_quotes_are_a_setting(tmp_path):
    path = saved(tmp_path, "'id','memo','amount'\n1,'a, ''b''',5\n")
    assert "`quote`" in advice(path, FIELDS)
    assert memos(path, quote="single") == ["a, 'b'"]


@pytest.mark.parametrize("title", ["", '"A title\n', '"Two\nlines"\n'])
def test_a_header_may_have_a_line_break_in_quotes(title, tmp_path):
    path = saved(tmp_path, f'{title}id,"Net\r\namount"\n1,2\n3,x\n')
    first = 3 + title.count("\n")
    assert read(path, {"id": "integer", "net_amount": "integer"}) == {
        first: (1, 2),
        first + 1: (3, "not_an_integer"),
    }


@pytest.mark.parametrize("seed", range(60))
def test_what_python_writes_is_read_back(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(quoting, "_BLOCK_BYTES", 16)
    rng, text = random.Random(seed), io.StringIO()
    alphabet = rng.sample('""\',;\t\n\\ é', 4)
    written = ["".join(rng.choices([*alphabet, "a"], k=rng.randint(1, 5))) for _ in range(4)]
    quote, escape = rng.choice(["double", "double", "single"]), rng.choice([None, "backslash"])
    csv.writer(
        text,
        delimiter=rng.choice(",;\t"),
        quotechar={"double": '"', "single": "'"}[quote],
        escapechar=escape and "\\",
        doublequote=not escape,
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ).writerows([list(FIELDS), *([n, memo, 5] for n, memo in enumerate(written))])
    encoding = rng.choice(["utf-8", "utf-16"])
    (path := tmp_path / "a.csv.gz").write_bytes(gzip.compress(text.getvalue().encode(encoding)))
    assert memos(path, quote=quote, escape=escape, encoding=encoding) == written
    # Undeclared, only a backslash can leave no trace.
    if quote == "double" and "\\" not in text.getvalue():
        assert memos(path, encoding=encoding) in (written, ["unclear_quote"])
