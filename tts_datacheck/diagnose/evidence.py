"""Whether the path, symbol or number in an error's message is one that a finding is about."""

import re
from collections.abc import Callable, Iterator
from enum import Enum, auto
from pathlib import PurePosixPath

import polars as pl

from tts_datacheck.core.messages import values_in
from tts_datacheck.core.results import Finding, Scan, named_by
from tts_datacheck.diagnose.known_errors import shared_pattern
from tts_datacheck.rules import audio, checkpoints, config, features, is_of, lists, speakers, text

_BARE_PATH = (
    r"(?:^\w+: (?=.*SR doesn't)|got \d+ from |absolute path \(row \d+\): |not found: )"
    r"(\S.*?\.\w{2,4})(?= \d+ SR|$)"
)
_QUOTED = r"""(?:^KeyError:|object has no attribute|base 10:|Character) ('(?:[^'\\]|\\.)*'|"[^"]*")"""
_ESCAPE = r"\\(?:x[0-9a-f]{2}|u[0-9a-f]{4}|[\\'tnr])"


class Evidence(Enum):
    FOR = auto()
    AGAINST = auto()
    NONE = auto()  # the message names nothing that could be compared


def weigh(message: str, finding: Finding, scan: Scan) -> Evidence:
    rows = scan.rows.filter(named_by([finding]))
    answers = [test(message, finding, rows) for test in (_has_file, _BY_RULE.get(finding.rule)) if test]
    if False in answers:
        return Evidence.AGAINST
    return Evidence.FOR if True in answers else Evidence.NONE


def named_path(message: str) -> str | None:
    if quoted := re.search(shared_pattern("quoted path"), message):
        return _unescape(quoted["path"])
    bare = re.search(_BARE_PATH, message)
    return bare[1] if bare else None


def _unescape(written: str) -> str:
    return re.sub(_ESCAPE, lambda escape: escape[0].encode().decode("unicode_escape"), written)


def _as_path(written: str) -> PurePosixPath:
    """Marks that a list wrongly holds around a path are part of the path in the log."""
    return PurePosixPath(written.replace("\\", "/").strip("\ufeff\u202a\u200b\xa0\"' \t"))


def _has_file(message: str, finding: Finding, rows: pl.DataFrame) -> bool | None:
    named = named_path(message)
    if named is None:
        return None
    if is_of(finding, audio.unusable_name) and _is_cut_at_space(_as_path(named), rows):
        return True
    if is_of(finding, *_NOT_BY_NAME):
        return _shows_as_path(named, finding)
    logged = _as_path(named)
    if not logged.name:
        return False
    if not finding.hits.height:
        is_named = _has_word(_values(finding, finding.file), logged.name)
        # A setting can make a whole step fail, and then the log names a file that the finding does not.
        return is_named or (None if is_of(finding, config.inconsistent_keys) else False)
    return any(_is_file_of(logged, _as_path(path), detail) for path, detail in _files(finding, rows))


def _is_cut_at_space(logged: PurePosixPath, rows: pl.DataFrame) -> bool:
    return any(_is_file_of(logged, _as_path(path.split()[0]), "") for path in rows["path"] if " " in path.strip())


def _shows_as_path(named: str, finding: Finding) -> bool:
    """These faults put something into the log that is no row's path: a whole line, or a cache's name as a folder."""
    if is_of(finding, lists.blank_line):
        return not named.strip()
    if is_of(finding, audio.unusable_name):
        return bool(re.search(r"\.(spec|mel)\.pt[^/\\]*[/\\]", named))
    return any(named.strip() in detail for detail in finding.hits["detail"].drop_nulls()) and bool(named.strip())


def _files(finding: Finding, rows: pl.DataFrame) -> Iterator[tuple[str, str]]:
    """Each path that the trainer opens for the finding's rows, with the row's detail."""
    made = [name for name in rows.columns if name.endswith("_path")]
    clips = [] if is_of(finding, features.missing_feature, features.missing_step) else ["path", "audio"]
    opened = clips if is_of(finding, audio.missing_audio) else [*clips, *made]
    for detail, *paths in finding.hits.select("row", "detail").join(rows, on="row").select("detail", *opened).rows():
        yield from ((path, detail or "") for path in paths if path)


def _is_file_of(logged: PurePosixPath, path: PurePosixPath, detail: str) -> bool:
    """The log may come from another machine, so only a path's last two parts are compared."""
    if "/" in detail and _has_word(detail, logged.name):  # a second file of the row, such as its clean twin
        return True
    depth = min(len(logged.parts), len(path.parts), 2)
    names_another = re.fullmatch(r"\S+\.(pt|npy)", detail) and logged.suffix != ".wav" and detail != logged.name
    return logged.parts[-depth:] == path.parts[-depth:] and not names_another


def _values(finding: Finding, *others: object) -> str:
    return " ".join(map(str, (*values_in(finding.summary), *others)))


def _has_word(text: str, word: str) -> bool:
    return bool(re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-]|\.\w)", text))


def _find_quoted(message: str) -> str | None:
    found = re.search(_QUOTED, message)
    return _unescape(found[1][1:-1]) if found else None


def _has_symbol(message: str, finding: Finding, rows: pl.DataFrame) -> bool | None:
    symbol = _find_quoted(message)
    return None if symbol is None else rows["unknown_symbols"].list.contains(symbol).any()


def _has_cell(message: str, finding: Finding, rows: pl.DataFrame) -> bool | None:
    """A speaker, language or number, which stands in the row's line or names its folder."""
    value = _find_quoted(message)
    if value is None:
        return None
    cells = rows.select(pl.concat_str("raw", "speaker", separator="|", ignore_nulls=True)).to_series()
    return any(_has_word(line, value) for line in cells.drop_nulls())


def _has_key(message: str, finding: Finding, rows: pl.DataFrame) -> bool | None:
    key = _find_quoted(message)
    return None if key is None else any(key in name.split(".") for name in finding.keys)


def _has_rates(message: str, finding: Finding, rows: pl.DataFrame) -> bool | None:
    rates = re.findall(r"(?<![\w/\\.-])(\d{4,6})(?![\w/\\-]|\.\w)", message)
    if len(rates) != 2:
        return None
    found = {*re.findall(r"\d+", _values(finding)), *map(str, rows["rate"].drop_nulls())}
    return found.issuperset(rates)


def _has_columns(message: str, finding: Finding, rows: pl.DataFrame) -> bool | None:
    counts = re.search(r"values to unpack \(expected (\d+)(?:, got (\d+))?", message)
    found = rows["field_count"].drop_nulls()
    if counts is None or found.is_empty():
        return None
    return (found == int(counts[2])).any() if counts[2] else (found > int(counts[1])).any()


def _has_width(message: str, finding: Finding, rows: pl.DataFrame) -> bool | None:
    width = re.search(r"but got (\d+) channels", message)
    details = finding.hits["detail"].drop_nulls() if finding.hits.height else ()
    return None if width is None else _has_word(_values(finding, *details), width[1])


def _has_sizes(message: str, finding: Finding, rows: pl.DataFrame) -> bool | None:
    """Only a count stands in a finding as it does in a tensor's shape."""
    sizes = re.search(r"(?:emb_g|spk_embed|\bemb)\.weight: copying a param with shape \D+(\d+)", message)
    return None if sizes is None else _has_word(_values(finding), sizes[1])


_BAD_LINES = tuple(
    rule.name for rule in (lists.wrong_columns, lists.blank_line, lists.non_data_line, lists.wrong_separator)
)
_NOT_BY_NAME = (lists.blank_line, lists.non_data_line, audio.unusable_name)
_Test = Callable[[str, Finding, pl.DataFrame], bool | None]
_BY_RULE: dict[str, _Test] = {
    text.unknown_symbol.name: _has_symbol,
    text.unknown_language.name: _has_cell,
    text.bad_numbers.name: _has_cell,
    speakers.unknown_speaker.name: _has_cell,
    speakers.speaker_not_a_number.name: _has_cell,
    config.missing_key.name: _has_key,
    checkpoints.checkpoint_mismatch.name: _has_sizes,
    audio.wrong_rate.name: _has_rates,
    features.wrong_feature_shape.name: _has_width,
    **dict.fromkeys(_BAD_LINES, _has_columns),
}
