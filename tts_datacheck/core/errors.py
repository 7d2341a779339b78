"""The one exception that users see."""


class DatacheckError(Exception):
    """datacheck could not run. The message says why, and what to do next."""


class ListingError(DatacheckError):
    """One with a list below it, whose line breaks are ours and not from a user's text."""

    def __init__(self, *lines: str) -> None:
        super().__init__("\n  ".join(lines))
        self.lines = lines
