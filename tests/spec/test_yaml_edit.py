import pytest
import yaml

from snapshot_builder.spec.yaml_edit import with_value


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# Only a comment",
        "z: 1  # kept",
        "a:\nz: 1\n",
        "a: {}\n",
        "a: {z: 007}  # kept\n",
        "a:\n    # About z\n    z: NO\n",
        "a:\n  b:\n    z: 名前\n",
        "a:\n  b: {c: true}\n",
    ],
)
def test_a_value_is_added_and_all_else_stays(text):
    value = 'It\'s "x": y\n# and 😀'
    edited = with_value(text, ["a", "b", "c"], value)
    assert yaml.safe_load(edited)["a"]["b"]["c"] == value
    rest = iter(edited)
    assert all(character in rest for character in text.replace("true", ""))


@pytest.mark.parametrize("text", ["e:\n- a\n", "e:\n  - a\n", "e: [a]"])
def test_items_are_added_to_a_list(text):
    assert yaml.safe_load(with_value(text, ["e"], [{"q": "x"}])) == {"e": [{"q": "x"}, "a"]}


def test_an_edit_that_would_change_something_else_is_not_made():
    assert with_value("a: &same\n  z: 1\nb: *same\n", ["b", "c"], "x") is None
