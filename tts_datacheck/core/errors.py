"""The one exception that users see."""


class DatacheckError(Exception):
    """datacheck could not run. The message says why, and what to do next."""
