"""`python -m tts_datacheck`, for when the `datacheck` command is not on PATH."""

import sys

from tts_datacheck.cli import run

if __name__ == "__main__":
    sys.exit(run())
