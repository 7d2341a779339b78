"""Bytes to text: byte order marks, then strict UTF-8, then a guess that says how sure it is."""

import codecs
import re
from dataclasses import dataclass
from pathlib import Path

from tts_datacheck.core import words
from tts_datacheck.core.errors import DatacheckError

BOM = "\ufeff"
# UTF-32 comes first because its mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# The code pages that Windows saves text in, likeliest first among equals.
_CODE_PAGES = ("cp1252", "gb18030", "cp932", "cp949", "cp1251", "cp950", "cp1250")
# A wrong code page gives words that no language has: mixed alphabets, or long runs of accents and signs.
# These three are compiled on use, as their wide ranges take 10 ms, and most files are UTF-8.
_IMPLAUSIBLE = (
    "[A-Za-z][\u0400-\u04ff]|[\u0400-\u04ff][A-Za-z]|[a-z][\u3400-\ud7af][a-z]|[\xa1-\u02ff\u2010-\u2122]{4}"
    "|[\x80-\x9f\ue000-\uf8ff\uff61-\uff9f]|[\u0430-\u045f][\u0400-\u042f]|[a-z][\xa3\xb3\xb9\xbc-\xbe\xc0-\xde][a-z]"
)
_ESCAPED_BYTE = "[\udc80-\udcff]"
_UTF8_BEYOND_ASCII = "[\x80-\ud7ff\ue000-\U0010ffff]"


@dataclass(frozen=True)
class Decoded:
    """Text with its line ends as they were. `rivals` are encodings that fit about as well as the one chosen."""

    text: str
    encoding: str = "utf-8"
    rivals: tuple[str, ...] = ()
    lines: tuple[int, ...] = ()  # the lines that are not UTF-8, where others are


def decode(data: bytes, path: Path, encoding: str | None = None) -> Decoded:
    """Valid UTF-8 is never reinterpreted, so one `encoding` can serve files of which only some need it."""
    if wide := _wide_encoding(data):
        return Decoded(_strictly(data, wide, path), wide)
    try:
        return Decoded(data.decode("utf-8"))
    except UnicodeDecodeError:
        return _decode_code_page(data, path, encoding)


def unify_line_ends(text: str) -> str:
    """As iterating over a file sees them. `str.splitlines` also splits at U+2028 and form feeds."""
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _wide_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    even, odd = data[0:4000:2].count(0), data[1:4000:2].count(0)
    if max(even, odd) > min(len(data), 4000) / 10 and min(even, odd) * 4 < max(even, odd):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _strictly(data: bytes, encoding: str, path: Path, first_line: int = 1) -> str:
    try:
        return data.decode(encoding)
    except UnicodeError as error:
        line = data[: getattr(error, "start", 0)].count(b"\n") + first_line
        raise DatacheckError(
            f"Line {line} of {words.shown(path)} is not valid {encoding}. "
            "Save the file as UTF-8, or name its encoding with --encoding."
        ) from None


def _decode_code_page(data: bytes, path: Path, encoding: str | None) -> Decoded:
    if b"\0" in data[:4000]:
        raise DatacheckError(f"{words.shown(path)} is not a text file. A spreadsheet must be saved as CSV first.")
    pieces = data.splitlines(keepends=True)
    as_utf8 = [piece.decode("utf-8", "surrogateescape") for piece in pieces]
    broken = [index for index, line in enumerate(as_utf8) if re.search(_ESCAPED_BYTE, line)]
    if encoding is None and all(_is_damaged_utf8(as_utf8[index]) for index in broken):
        return Decoded(data.decode("utf-8", "replace"), "utf-8-damaged", (), tuple(index + 1 for index in broken))
    rivals: tuple[str, ...] = ()
    if encoding is None:
        encoding, rivals = _guess([pieces[index] for index in broken], path)
    if not _is_joined(as_utf8, len(broken)):
        return Decoded(_strictly(data, encoding, path), encoding, rivals)
    for index in broken:
        as_utf8[index] = _strictly(pieces[index], encoding, path, index + 1)
    return Decoded("".join(as_utf8), encoding, rivals, tuple(index + 1 for index in broken))


def _is_damaged_utf8(line: str) -> bool:
    """Cut mid-character, or with a stray byte. In a code page, few letters make valid UTF-8 by chance."""
    return len(re.findall(_UTF8_BEYOND_ASCII, line)) >= 4 * len(re.findall(_ESCAPED_BYTE, line))


def _is_joined(lines: list[str], broken: int) -> bool:
    """Whether a UTF-8 list was joined to another. A short line in a code page can be valid UTF-8 by chance."""
    sound = sum(1 for line in lines if not re.search(_ESCAPED_BYTE, line) and re.search(_UTF8_BEYOND_ASCII, line))
    return sound * 10 > broken


def _guess(lines: list[bytes], path: Path) -> tuple[str, tuple[str, ...]]:
    import chardet

    whole = b"".join(lines)
    # Paths and column marks would drown the few letters that tell code pages apart.
    cells = [cell for line in lines[:2000] for cell in re.findall(rb"[^|\t/\r\n]*[\x80-\xff][^\r\n]*", line[:4000])]
    sample = b" ".join(dict.fromkeys(cells))[:100_000]
    results = chardet.detect_all(sample, ignore_threshold=True, include_encodings=_CODE_PAGES) if sample else []
    confidence = {codecs.lookup(item["encoding"]).name: item["confidence"] for item in results if item["encoding"]}
    confidence["cp950"] = confidence.get("big5", confidence.get("big5hkscs", 0.0))
    # Western text has too few telling letters for statistics, so it keeps a head start on its neighbour.
    confidence["cp1252"] = 2 * confidence.get("cp1252", 0.0) + 0.01
    ranked = sorted(
        (len(re.findall(_IMPLAUSIBLE, text[:200_000])), -confidence.get(page, 0.0), order, page, text)
        for order, page in enumerate(_CODE_PAGES)
        if (text := _try_decode(whole, page)) is not None
    )
    if not ranked:
        raise DatacheckError(f"{words.shown(path)} is neither UTF-8 nor a common code page. Name it with --encoding.")
    oddities, doubt, _, best, reading = ranked[0]
    # With a few letters to go by, the statistics mean nothing.
    worst = 0.0 if sum(byte > 127 for byte in sample[:2000]) < 8 else doubt / 1.5
    close = [
        page for odd, score, _, page, text in ranked if (odd, text != reading) == (oddities, True) and score <= worst
    ]
    return best, tuple(close)


def _try_decode(data: bytes, encoding: str) -> str | None:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError:
        return None
