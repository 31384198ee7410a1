"""Starting a new project from an example, or as a skeleton."""

import shutil
from pathlib import Path

from snapshot_builder.drafting.answers import Answers
from snapshot_builder.spec.contract_file import CONTRACT_FILE
from snapshot_builder.spec.errors import Invalid, listing


def example_folder(name: str) -> Path:
    # A wheel carries the examples inside this package; a checkout keeps them in data/.
    packaged = Path(__file__).parent / "examples"
    root = packaged if packaged.is_dir() else Path(__file__).parent.parent / "data"
    examples = {path.parent.name: path.parent for path in root.glob(f"*/{CONTRACT_FILE}")}
    if name not in examples:
        raise Invalid("unknown_example", f"There is no example {name!r}. There is: {listing(examples)}.")
    return examples[name]


def require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(path.name != ".git" for path in folder.iterdir())):
        raise Invalid("folder_not_empty", f"{folder} already holds files. Name a new or an empty folder.")


def copy_example(name: str, folder: Path) -> None:
    source = example_folder(name)
    require_empty(folder)
    for path in source.rglob("*"):
        relative = path.relative_to(source)
        if path.is_file() and not any(part.startswith((".", "__")) for part in relative.parts):
            (folder / relative).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / relative)
    keep_state_out_of_git(folder)


def write_skeleton(folder: Path, time_zone: str) -> None:
    zone = Answers({}, time_zone).time_zone
    require_empty(folder)
    (folder / "inbox").mkdir(parents=True)
    for path in (Path(__file__).parent / "skeleton").glob("*.yaml"):
        text = path.read_text(encoding="utf-8").replace("time_zone: UTC", f"time_zone: {zone}")
        (folder / path.name).write_text(text, encoding="utf-8")
    keep_state_out_of_git(folder)


def keep_state_out_of_git(folder: Path) -> None:
    (folder / ".gitignore").write_text(".stillframe/\n")
