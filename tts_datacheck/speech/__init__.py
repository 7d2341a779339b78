"""Recognising speech with Whisper. Modules that need the extra [listen] are imported late, after `models.obtain`."""
