"""Which of a recording's scripts is the one that is spoken. The others are usually translations."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from tts_datacheck.core import languages, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.cutting.lengths import cut_at_pauses
from tts_datacheck.cutting.passages import ReferenceText
from tts_datacheck.cutting.scripts import how_to_save, read_script, require_sure_letters
from tts_datacheck.cutting.transcriber import Transcriber
from tts_datacheck.recordings.find import Source
from tts_datacheck.speech import spelling
from tts_datacheck.trainers.base import Lengths

_PAUSE, _PIECES = 0.45, 12
_LEAST_SHARE = 0.3  # of the letters that were heard; a translation has few of them
_AS_GOOD = 0.9


def keep_usable_scripts(source: Source, encoding: str | None) -> Source:
    """Drops its empty scripts. What has to be asked about the others is asked here, before any work."""
    scripts = tuple(path for path in source.scripts if spelling.letters(read_script(path, encoding)))
    if source.documents and not scripts:
        document = source.documents[0]
        raise DatacheckError(
            "Is {document} the script of {name}? It cannot be used, as {reason}. If it is not the script, move it"
            " away.",
            document=words.shown(document),
            name=source.path.name,
            reason=how_to_save(document, source.path),
        )
    if len(scripts) == 1:
        require_sure_letters(scripts[0], encoding)
    return replace(source, scripts=scripts)


def choose_script(transcriber: Transcriber, source: Source, encoding: str | None) -> tuple[Path, ReferenceText]:
    scripts = {path: ReferenceText(read_script(path, encoding)) for path in source.scripts}
    path = _find_spoken(transcriber, scripts, source.path)
    require_sure_letters(path, encoding)
    return path, scripts[path]


def _find_spoken(transcriber: Transcriber, scripts: Mapping[Path, ReferenceText], recording: Path) -> Path:
    """By the words that are heard, or else by the language in a file's name. `scripts` are in order of preference."""
    if len(scripts) == 1:
        return next(iter(scripts))
    heard = _transcribe_sample(transcriber)
    shares = {path: _measure_share(script, heard) for path, script in scripts.items()}
    if (best := max(shares.values())) >= _LEAST_SHARE:
        return next(path for path, share in shares.items() if share >= _AS_GOOD * best)
    tagged = [path for path in scripts if languages.code(Path(path.stem).suffix[1:]) == transcriber.known_language]
    if tagged and transcriber.known_language:
        return tagged[0]
    raise DatacheckError(
        "Which is the script of {recording}: {scripts}? None fits what is heard. Name the spoken language with"
        " --language, or move the other files away.",
        recording=words.shown(recording),
        scripts=words.some((path.name for path in scripts), 20),
    )


def _transcribe_sample(transcriber: Transcriber) -> list[str]:
    """The letters of pieces from all over the recording. One in another language would come out translated."""
    spans = cut_at_pauses(transcriber.recording.segments, Lengths(), _PAUSE)
    said = transcriber.transcribe(spans[:: len(spans) // _PIECES + 1], digits=True)
    return [spelling.letters(item.text) for item in said if not item.other_language]


def _measure_share(script: ReferenceText, heard: list[str]) -> float:
    matched, expected = 0, 0
    for letters in heard:
        if passage := script.locate(letters, expected):
            matched, expected = matched + len(letters) - script.edits(passage, letters), passage.stop
    return matched / max(sum(map(len, heard)), 1)
