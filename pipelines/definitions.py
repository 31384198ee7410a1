"""The code location: the project that STILLFRAME_PROJECT names, by default the example."""

import os
from pathlib import Path

from stillframe.starters import example_folder

from .project_definitions import project_definitions

defs = project_definitions(Path(os.environ.get("STILLFRAME_PROJECT") or example_folder("orders")))
