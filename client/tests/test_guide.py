"""The guide's commands run, and its examples print what it shows."""

import doctest
import re
import shlex
from pathlib import Path

from conftest import PYTHON, run, serving

GUIDE = Path(__file__).parents[2] / "docs" / "guides" / "bi-tools.md"


def test_the_guide(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = GUIDE.read_text()
    *commands, serve = (shlex.split(line) for line in re.findall(r"^stillframe (.*)", text, re.MULTILINE))
    printed = [run(PYTHON, "-m", "stillframe", "--json", *words) for words in commands]
    assert serve[::2] == ["-p", "serve"]
    with serving(serve[1]) as address:
        examples = text.replace("127.0.0.1:8000", address)
        test = doctest.DocTestParser().get_doctest(
            examples, {"token": printed[-1]["token"]}, "guide", str(GUIDE), 0
        )
        failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    assert (failed, attempted) == (0, text.count(">>> "))
