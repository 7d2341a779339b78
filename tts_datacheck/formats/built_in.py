"""The layouts that come with datacheck."""

from tts_datacheck.formats.kaldi import KaldiFolder
from tts_datacheck.formats.plain import AudioFolder, Manifest, PlainTable

# The last is asked first.
FORMATS = (
    PlainTable(),
    Manifest(),
    AudioFolder(),
    KaldiFolder(),
)
