import hashlib
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from query_runtime.audit.digest import result_digest

# Few and alike, so that generated results often differ only slightly.
ALIKE = [
    None,
    "None",
    "",
    b"",
    1,
    1.0,
    "1",
    b"1",
    "1, 1",
    "'",
    "\n",
    "\\n",
    "é",
    "\\xe9",
    float("inf"),
    "inf",
]
results = st.lists(st.lists(st.sampled_from(ALIKE), min_size=1, max_size=2), max_size=4)


def typed(rows):
    return [tuple((type(value), value) for value in row) for row in rows]


def test_values_and_shapes_that_look_alike_differ():
    alike = [[[value]] for value in ALIKE] + [[], [[1, 1]], [[1], [1]], [[2**53]], [[2**53 + 1]]]
    assert len({result_digest(rows, ordered=False) for rows in alike}) == len(alike)


@given(results, st.data())
def test_digests_are_equal_exactly_when_the_results_are(rows, data):
    others = data.draw(st.permutations(rows) | results | st.just(rows + rows[:1]))
    for ordered, collect in ((True, list), (False, Counter)):
        same = result_digest(rows, ordered=ordered) == result_digest(others, ordered=ordered)
        assert same == (collect(typed(rows)) == collect(typed(others)))


def test_the_form_that_old_records_rely_on_does_not_change():
    rows = [(None, 1e22, -0.5), ("é😀\u0378\n'", b"\xff", -(2**63))]
    text = (
        b"""unordered\n["\\xe9\\U0001f600\\u0378\\n'", b'\\xff', -9223372036854775808]\n[None, 1e+22, -0.5]"""
    )
    assert result_digest(rows, ordered=False) == hashlib.sha256(text).hexdigest()
