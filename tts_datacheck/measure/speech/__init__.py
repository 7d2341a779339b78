"""Recognising speech with Whisper. Only `models` and `languages` may be imported without the extra [listen]."""
