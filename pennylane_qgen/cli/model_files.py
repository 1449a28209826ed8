"""The model that a command line names."""

import runpy
import sys
from pathlib import Path
from typing import Any


def load_model(reference: str) -> Any:
    """Run the file, and return what it defines under that name."""
    file, _, name = reference.rpartition(":")
    if not file or not name.isidentifier():
        raise ValueError(f"a model is given as file.py:name, but got {reference!r}.")
    if not (path := Path(file).expanduser().resolve()).is_file():
        raise FileNotFoundError(f"{file} is not a file.")
    # As when Python runs a script, the modules beside it can be imported.
    sys.path.insert(0, str(path.parent))
    # No worker can import a module of this name, so its code is sent along with each fit.
    defined = runpy.run_path(str(path), run_name="audited_model")
    if name not in defined:
        names = [each for each in defined if not each.startswith("_")]
        raise ValueError(f"{file} defines no {name!r}. It has {', '.join(names) or 'nothing'}.")
    return defined[name]
