"""The code location: the project that STILLFRAME_PROJECT names, by default the example."""

import os
from pathlib import Path

from pipelines.project_definitions import project_definitions
from stillframe.starters import example_folder

defs = project_definitions(Path(os.environ.get("STILLFRAME_PROJECT") or example_folder("orders")))
