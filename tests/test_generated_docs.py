import json
import tomllib

import jsonschema
import pytest
import yaml

from docs.generate import DOCS, generated
from tests.places import EXAMPLE
from tests.test_docs import BLOCK, PAGES

FILES = {
    "dataset.yaml": "dataset",
    "policy.yaml": "policy",
    "examples.yaml": "examples",
    "reports/": "report",
    "evals/": "suite",
}


def faults(schema, data):
    validator = jsonschema.Draft202012Validator(json.loads((DOCS / "schemas" / f"{schema}.json").read_text()))
    # Editors follow YAML 1.2, which has no dates.
    return [error.message[:200] for error in validator.iter_errors(json.loads(json.dumps(data, default=str)))]


def test_generated_pages_are_up_to_date():
    stale = [path.name for path, text in generated().items() if path.read_text() != text]
    assert stale == [], "run: python -m docs.generate"


def test_the_schemas_accept_the_example_and_the_manuals_files():
    files = [(str(path.relative_to(EXAMPLE)), path.read_text()) for path in EXAMPLE.rglob("*.yaml")]
    files += [
        (name, body)
        for page in PAGES
        for name, kind, body in BLOCK.findall(page.read_text())
        if name and kind == "yaml"
    ]
    checked = [
        (name, faults(schema, yaml.safe_load(text)))
        for name, text in files
        for start, schema in FILES.items()
        if name.startswith(start)
    ]
    assert (len(checked) > 8, [each for each in checked if each[1]]) == (True, [])
    assert faults("settings", tomllib.loads((EXAMPLE / "stillframe.toml").read_text())) == []


@pytest.mark.parametrize(
    ("old", "new"), [("grain:", "grian:"), ("type: integer", "type: int"), ("measure: true", "measure: [1]")]
)
def test_the_contracts_schema_finds_mistakes(old, new):
    assert faults("dataset", yaml.safe_load((EXAMPLE / "dataset.yaml").read_text().replace(old, new)))
