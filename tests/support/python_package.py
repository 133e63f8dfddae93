"""Builds the Python package, and lets this process and its children import it."""

import os
import sys

from support.programs import BUILD, BUILD_DEADLINE_S, SOURCE, run

# Not "python": make dist would add what the build has under that name to the sources.
FOLDER = BUILD / "site-packages"


def make_importable():
    run(sys.executable, SOURCE / "python/build_extension.py", FOLDER, timeout=BUILD_DEADLINE_S)
    if str(FOLDER) not in sys.path:
        sys.path.insert(0, str(FOLDER))
        paths = [str(FOLDER), os.environ.get("PYTHONPATH")]
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
