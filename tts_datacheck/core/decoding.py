"""Bytes to text. Whether a file is UTF-8 decides what a trainer does; what any other file says is left to chardet."""

import contextlib
import re
from dataclasses import dataclass
from pathlib import Path

from tts_datacheck.core import words
from tts_datacheck.core.errors import DatacheckError

BOM = "\ufeff"
_WIDE = ("utf-16", "utf-32", "utf-16-le", "utf-16-be")  # with a byte order mark, and without
_WINDOWS_CODE_PAGES = ("gb18030", "cp932", "cp949", "big5", "cp874", *(f"cp{number}" for number in range(1250, 1259)))
_TWO_BYTE_PAGES = ("gb18030", "cp932", "cp949", "cp950")
_LATIN_PAGES = ("cp1250", "cp1252", "cp1254", "cp1257", "cp1258")
_LONE_HIGH_BYTE = rb"(?<![\x80-\xff])[\x80-\xff](?![\x80-\xff])"  # as an accent is, and half a character is not
# Anything but the marks and accents of Western text, in which no three accents stand in a row.
_NOT_WESTERN = r"[^\x00-\x7f‘’“”„«»–—…£€°¿¡\xa0éèêëáàâäãíìîïóòôöõúùüñçßÉÈÀÄÖÜ]|[^\W\x00-\x7f]{3}|¡\W"
# As `dir > list.txt` writes, and old Russian corpora. They read any byte, so each has a sign that it was misread.
_CONSOLE_PAGES = {"cp850": _NOT_WESTERN, "cp866": "[\u2500-\u259f]", "koi8-r": "[\u2500-\u259f]"}
_AS_ON_WINDOWS = {"big5hkscs": "cp950"}
_HEAD_BYTES = 4000
_SAMPLE_BYTES = 200_000  # as many as chardet reads
_RIVAL_SHARE = 2 / 3  # of the best encoding's confidence
_FEWEST_TELLING_BYTES = 8  # with fewer beyond ASCII, a confidence means nothing
_ESCAPED_BYTE = "[\udc80-\udcff]"
_UTF8_BEYOND_ASCII = "[\x80-\ud7ff\ue000-\U0010ffff]"


@dataclass(frozen=True)
class Decoded:
    """Text with its line ends as they were. `rivals` are encodings that fit about as well as the one chosen."""

    text: str
    encoding: str = "utf-8"
    rivals: tuple[str, ...] = ()
    lines: tuple[int, ...] = ()  # the lines that are not UTF-8, where others are


def is_wide(data: bytes) -> bool:
    """UTF-16 without its mark is valid UTF-8 too, full of zero bytes."""
    return data.count(0, 0, _HEAD_BYTES) * 10 > min(len(data), _HEAD_BYTES)


def decode(data: bytes, path: Path, encoding: str | None = None) -> Decoded:
    """Valid UTF-8 is never reinterpreted, so one `encoding` can serve files of which only some need it."""
    head = data[:_HEAD_BYTES]
    if not is_wide(data):
        with contextlib.suppress(UnicodeDecodeError):
            return Decoded(data.decode("utf-8"))
    pieces = [data] if 0 in head else data.splitlines(keepends=True)
    lines = [piece.decode("utf-8", "surrogateescape") for piece in pieces]
    broken = [index for index, line in enumerate(lines) if 0 in head or re.search(_ESCAPED_BYTE, line)]
    numbers = tuple(index + 1 for index in broken)
    if not (encoding or 0 in head) and all(_is_damaged_utf8(lines[index]) for index in broken):
        return Decoded(data.decode("utf-8", "replace"), "utf-8-damaged", (), numbers)
    encoding, rivals = _detect(b"".join(pieces[index] for index in broken), path, encoding)
    if not _is_joined(lines, len(broken)):
        return Decoded(_strictly(data, encoding, path), encoding, rivals)
    for index in broken:
        lines[index] = _strictly(pieces[index], encoding, path, index + 1)
    return Decoded("".join(lines), encoding, rivals, numbers)


def unify_line_ends(text: str) -> str:
    """As iterating over a file sees them. `str.splitlines` also splits at U+2028 and form feeds."""
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _detect(data: bytes, path: Path, named: str | None) -> tuple[str, tuple[str, ...]]:
    """The likeliest encoding, and those that read otherwise and fit about as well."""
    import chardet

    candidates = (*_WIDE, *_WINDOWS_CODE_PAGES, *_CONSOLE_PAGES)
    results = chardet.detect_all(data, ignore_threshold=True, include_encodings=candidates, compat_names=False)
    fits = {_AS_ON_WINDOWS.get(name, name): item["confidence"] for item in results if (name := item["encoding"])}
    if not fits:
        raise DatacheckError("{path} is not a text file. Is it the right file?", path=words.shown(path))
    best = next(iter(fits))
    if best in _WIDE:
        return best, ()
    whole_lines = data[: data.find(b"\n", _SAMPLE_BYTES) + 1 or None]
    return (named, ()) if named else _with_rivals(whole_lines, fits)


def _with_rivals(sample: bytes, fits: dict[str, float]) -> tuple[str, tuple[str, ...]]:
    """In English with a few curly quotes, chardet's confidences come from the ASCII, which all pages read alike."""
    readings = {name: sample.decode(name, "replace") for name in (*fits, *_TWO_BYTE_PAGES)}
    western = [name for name, text in readings.items() if not re.search(_NOT_WESTERN, text)]
    unlikely = [name for name, sign in _CONSOLE_PAGES.items() if re.search(sign, readings.get(name, ""))]
    fits = {name: fit for name, fit in fits.items() if name not in unlikely} or fits
    best = next(iter(fits))
    if close := [name for name in _TWO_BYTE_PAGES if name in western]:
        best = close[0]
    elif best not in western or best != "cp1252":
        least = fits[best] * _RIVAL_SHARE if sum(byte > 127 for byte in sample) >= _FEWEST_TELLING_BYTES else 0
        close = [name for name, confidence in fits.items() if confidence >= least]
        if best in _LATIN_PAGES and not re.search(_LONE_HIGH_BYTE, sample):
            close += [name for name in _TWO_BYTE_PAGES if "\ufffd" not in readings[name]]
    return best, tuple(name for name in dict.fromkeys(close) if readings[name] != readings[best])


def _strictly(data: bytes, encoding: str, path: Path, first_line: int = 1) -> str:
    try:
        return data.decode(encoding)
    except UnicodeError as error:
        line = data[: getattr(error, "start", 0)].count(b"\n") + first_line
        raise DatacheckError(
            "Line {line} of {path} is not valid {encoding}. Save the file as UTF-8, or name its encoding with"
            " --encoding.",
            line=line,
            path=words.shown(path),
            encoding=encoding,
        ) from None


def _is_damaged_utf8(line: str) -> bool:
    """Cut mid-character, or with a stray byte. In a code page, few letters make valid UTF-8 by chance."""
    return len(re.findall(_UTF8_BEYOND_ASCII, line)) >= 4 * len(re.findall(_ESCAPED_BYTE, line))


def _is_joined(lines: list[str], broken: int) -> bool:
    """Whether a UTF-8 list was joined to another. A short line in a code page can be valid UTF-8 by chance."""
    valid = sum(1 for line in lines if not re.search(_ESCAPED_BYTE, line) and re.search(_UTF8_BEYOND_ASCII, line))
    return valid * 10 > broken
