"""The layouts that come with datacheck."""

from tts_datacheck.formats.common_voice import CommonVoice
from tts_datacheck.formats.kaldi import KaldiFolder
from tts_datacheck.formats.lhotse import Lhotse
from tts_datacheck.formats.libritts import LibriTts
from tts_datacheck.formats.nemo import SplitManifests
from tts_datacheck.formats.parquet import Parquet
from tts_datacheck.formats.plain import AudioFolder, Manifest, PlainTable
from tts_datacheck.formats.split_folders import SplitFolders
from tts_datacheck.formats.vctk import Vctk
from tts_datacheck.formats.webdataset import WebDataset
from tts_datacheck.formats.workbook import Workbook

# The last is asked first.
FORMATS = (
    PlainTable(),
    Manifest(),
    AudioFolder(),
    WebDataset(),
    Parquet(),
    LibriTts(),
    Vctk(),
    Workbook(),
    SplitManifests(),
    SplitFolders(),
    CommonVoice(),
    KaldiFolder(),
    Lhotse(),
)
