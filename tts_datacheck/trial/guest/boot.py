"""THEIR_PYTHON boot.py JOB.json

Loads this folder as a package by its path, since portable Pythons ignore PYTHONPATH, and a folder on `sys.path`
could hide modules of the trainer's.
"""

import os
import sys

if __name__ == "__main__":
    if sys.version_info < (3, 8):  # noqa: UP036 - this is where an older one is told
        sys.exit("A trial run needs Python 3.8 or later.")
    sys.dont_write_bytecode = True
    folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(folder)]

    import importlib.util

    spec = importlib.util.spec_from_file_location("datacheck_guest", os.path.join(folder, "__init__.py"))
    assert spec
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    importlib.import_module("datacheck_guest.runner").main(sys.argv[1])
