"""The one exception that users see."""

from tts_datacheck.core.messages import Message, as_message, phrases


class DatacheckError(Exception):
    """datacheck could not run. The message says why, and what to do next."""

    def __init__(self, message: str, /, **values: object) -> None:
        """With `values`, the message is their template."""
        self.message = Message(message, **values) if values else as_message(message)
        super().__init__(self.message)


class ListingError(DatacheckError):
    """One with a list below it, whose line breaks are ours and not from a user's text."""

    def __init__(self, *lines: str) -> None:
        super().__init__(phrases("\n  ", lines))
        self.lines = lines
