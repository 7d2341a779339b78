"""Reads what was meant to be said, from plain text, a Word document or subtitles."""

import io
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from tts_datacheck.core import limits, storage, words
from tts_datacheck.core.decoding import BOM, Decoded, decode, unify_line_ends
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message, as_message
from tts_datacheck.cutting import subtitles

SUFFIXES = (".txt", ".docx", ".srt", ".vtt")  # of scripts that fit equally well, the first is taken
_DOCUMENTS = (".doc", ".docm", ".epub", ".hwp", ".hwpx", ".md", ".odt", ".pages", ".pdf", ".rtf", ".wps")
_OTHER_SUBTITLES = (".ass", ".lrc", ".sbv", ".smi", ".ssa", ".sub", ".ttml")
# What a file is that may hold a script and is not read, and the suffix to save it with.
UNREAD = dict.fromkeys(_DOCUMENTS, ("a document", ".txt")) | dict.fromkeys(_OTHER_SUBTITLES, ("subtitles", ".srt"))
_CLOCK = r"(\d+:)?\d+:\d\d([.,]\d+)?"
_TIME = re.compile(rf"^\s*([\[(]{_CLOCK}[\])]\s*|{_CLOCK}\s*$)")
_WORD_CHARACTERS = {"tab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-", "p": "\n\n"}
# Readings above Japanese words, the second copy of a text box, and what a tracked change has moved away.
_WORD_UNSPOKEN = ("rt", "Fallback", "moveFrom")


def read_script(path: Path, encoding: str | None) -> str:
    text = unify_line_ends(_decode(path, encoding).text).replace(BOM, "")
    lines = unicodedata.normalize("NFC", text).split("\n")
    return "\n".join(subtitles.read_spoken_lines(lines) if subtitles.has_cues(lines) else _strip_times(lines))


def require_sure_letters(path: Path, encoding: str | None) -> None:
    """A wrong code page can change only the accents, and the words would still match what is heard."""
    script = _decode(path, encoding)
    if script.rivals:
        raise DatacheckError(
            "{path} is not UTF-8. Is it {encoding} or {other}? Save it as UTF-8, or name its code page, as in"
            " --encoding {encoding}.",
            path=words.shown(path),
            encoding=script.encoding,
            other=script.rivals[0],
        )
    before, lost, _ = unify_line_ends(script.text).partition("\N{REPLACEMENT CHARACTER}")
    if lost:
        line = before.count("\n") + 1
        raise DatacheckError(
            "Line {line} of {path} has a damaged letter. Correct it, and save as UTF-8.",
            line=line,
            path=words.shown(path),
        )


def how_to_save(path: Path, recording: Path) -> str:
    """For a file that is `UNREAD`."""
    what, suffix = UNREAD[path.suffix.lower()]
    kind, name = as_message(what), recording.stem + suffix
    return Message(
        "it is {kind} in a format that is not read. To use it as the script, save it as {name}", kind=kind, name=name
    )


def _strip_times(lines: list[str]) -> list[str]:
    """A transcript that was copied from a video's page has a time before each line."""
    bare = [_TIME.sub("", line) for line in lines]
    is_timed = sum(len(rest) < len(line) for rest, line in zip(bare, lines, strict=True)) > 1
    return [rest for rest, line in zip(bare, lines, strict=True) if rest or not line] if is_timed else lines


def _decode(path: Path, encoding: str | None) -> Decoded:
    if path.suffix.lower() == ".docx":
        return Decoded(_read_word_document(path))
    return decode(storage.read_bytes(path, "script", limits.CONFIG_BYTES), path, encoding)


def _read_word_document(path: Path) -> str:
    data = io.BytesIO(storage.read_bytes(path, "script", limits.STORED_BYTES))
    try:
        with zipfile.ZipFile(data) as archive, archive.open("word/document.xml") as member:
            document = ElementTree.fromstring(member.read(limits.LOG_BYTES))
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ElementTree.ParseError) as error:
        raise DatacheckError(
            "{path} is damaged, has a password, or is not a Word document. Save it as {stem}.txt.",
            path=words.shown(path),
            stem=path.stem,
        ) from error
    return "".join(_read_word_element(document)).strip()


def _read_word_element(element: ElementTree.Element) -> Iterator[str]:
    name = element.tag.rpartition("}")[2]
    if name not in _WORD_UNSPOKEN:
        yield (element.text or "") if name == "t" else _WORD_CHARACTERS.get(name, "")
        for child in element:
            yield from _read_word_element(child)
