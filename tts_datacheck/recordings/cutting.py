"""Cuts all the recordings of a set, into its project's folder."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import polars as pl

from tts_datacheck.audio.track import UnusableError
from tts_datacheck.core import storage, words
from tts_datacheck.core.errors import DatacheckError, ListingError
from tts_datacheck.core.messages import Message, as_message
from tts_datacheck.core.options import FixOptions, ScanOptions
from tts_datacheck.core.results import TRAIN
from tts_datacheck.core.workspace import absolute
from tts_datacheck.cutting.lengths import wanted_by
from tts_datacheck.cutting.pieces import Piece
from tts_datacheck.cutting.transcriber import LazyRecogniser
from tts_datacheck.measure.runner import Prober
from tts_datacheck.project import store
from tts_datacheck.project.decisions import RowKey
from tts_datacheck.project.keys import NO_KEYS, frame_of
from tts_datacheck.project.matching import decide
from tts_datacheck.project.options import build_name
from tts_datacheck.project.record import Project
from tts_datacheck.recordings.clips import Cutter, Recipe
from tts_datacheck.recordings.earlier_cuts import Cuts, EarlierCuts, hold_back_moved, span_of
from tts_datacheck.recordings.find import Source, find_sources
from tts_datacheck.recordings.result import Clip
from tts_datacheck.recordings.script_choice import keep_usable_scripts
from tts_datacheck.recordings.speakers import choose_sources, require_one_voice
from tts_datacheck.repair.repairs.languages import require_supported
from tts_datacheck.repair.rounds import Round
from tts_datacheck.repair.run import check_request, refuse_unfinished, working_in
from tts_datacheck.scanning.discover import Found, discover
from tts_datacheck.scanning.preferences import read_preferences
from tts_datacheck.trainers import TRAINERS
from tts_datacheck.trainers.base import Setup, Voices

_FILES_NAMED = 20


@dataclass(frozen=True, kw_only=True)
class CutRecordings:
    """Clips that lie in the build's folder, and are not yet listed for the trainer."""

    round: Round
    trainer: str
    root: Path
    cuts: dict[Cutter, Cuts]
    passed_over: dict[Path, str]

    @cached_property
    def clips(self) -> list[Clip]:
        return list(_clips(self.cuts))

    @cached_property
    def keys(self) -> pl.DataFrame:
        """A clip is known by its place in its recording, whatever that is called."""
        return _keys(self.cuts)


def _keys(done: dict[Cutter, Cuts]) -> pl.DataFrame:
    return frame_of([_key_of(cutter, cuts, piece) for cutter, cuts in done.items() for piece in cuts.pieces])


def _key_of(cutter: Cutter, cuts: Cuts, piece: Piece) -> RowKey:
    offset, seconds = span_of(piece)
    return RowKey(
        cutter.place(piece).as_posix(),
        piece.text,
        TRAIN,
        sound=cutter.fingerprint,
        seconds=seconds,
        offset=offset,
        recording=cutter.source.recording,
        is_scripted=bool(cuts.script) and piece.confidence is None and not piece.fault,
    )


@contextmanager
def cutting(options: ScanOptions, fix_options: FixOptions, prober: Prober) -> Iterator[tuple[CutRecordings, Path]]:
    """The block has --out to itself, and a staging folder. No set that was written earlier has changed so far."""
    if options.target is None or not (options.trainer or options.config):
        raise DatacheckError(
            "Name the recordings, and with --trainer one of: {trainers}.", trainers=", ".join(TRAINERS)
        )
    target, (out, given) = absolute(options.target), check_request(options, fix_options)
    sources, passed_over = find_sources(target, out, options.speaker_level)
    if not sources:
        raise _nothing_in(target, passed_over)
    sources, of_others = choose_sources(sources, options, fix_options.speaker)
    passed_over |= of_others
    (recipe, found, setup), loader = _recipe(options, sources), LazyRecogniser(prober)
    require_language = partial(require_supported, setup.needs, found.trainer.title)
    require_language(options.language)
    if setup.needs.voices is Voices.ONE:
        require_one_voice(sources, options)
    sources = _with_scripts(sources, recipe, options.encoding, passed_over)
    if recipe.hears_speech:
        loader.obtain()
    with ExitStack() as held:
        staging = held.enter_context(working_in(out))
        refuse_unfinished(out)
        store.mark_as_own(out)
        project, earlier, fingerprints = _find_project(out, target, options, sources)
        if project.folder != out:
            held.enter_context(working_in(project.folder))
        name = build_name(found.trainer.name)
        round_ = Round(project=project, name=name, scan_options=options, options=fix_options, given=given)
        decisions = decide(NO_KEYS, project.decisions, round_.patches).all
        present = {*(source.recording for source in sources), *fingerprints.values()}
        preferences = read_preferences(found.context.root)
        cutters = [
            Cutter(
                source, recipe, round_.folder, loader, require_language, sound, earlier, decisions, present, preferences
            )
            for source, sound in fingerprints.items()
        ]
        cuts = _cut_all(cutters, passed_over)
        if not cuts:
            raise _nothing_in(target, passed_over)
        cuts = _without_unwanted(cuts, round_)
        yield (
            CutRecordings(
                round=round_, trainer=found.trainer.name, root=found.context.root, cuts=cuts, passed_over=passed_over
            ),
            staging,
        )


def _find_project(
    out: Path, target: Path, options: ScanOptions, sources: list[Source]
) -> tuple[Project, EarlierCuts, dict[Source, str]]:
    """With the cuts that it has made, and each recording's fingerprint."""
    by_name = store.project_of(out, target, options, (), from_recordings=True)
    earlier = EarlierCuts.under(by_name.folder)
    fingerprints = {source: earlier.fingerprint(source) for source in sources}
    project = store.project_of(out, target, options, set(fingerprints.values()), from_recordings=True)
    return project, earlier if project.folder == by_name.folder else EarlierCuts.under(project.folder), fingerprints


def _nothing_in(target: Path, passed_over: dict[Path, str]) -> DatacheckError:
    named = [
        Message("{path}: {reason}", path=words.shown(path), reason=as_message(why)) for path, why in passed_over.items()
    ][:_FILES_NAMED]
    return ListingError(
        Message("There is nothing to cut in {path}. Name audio or video of a voice.", path=words.shown(target)), *named
    )


def _recipe(options: ScanOptions, sources: list[Source]) -> tuple[Recipe, Found, Setup]:
    """The trainer is set up as if each recording were a clip, so a wrong option shows before any work."""
    with tempfile.TemporaryDirectory() as folder:
        trial = Path(folder, "recordings.jsonl")
        trial.write_text("".join(json.dumps({"audio_filepath": str(item.path)}) + "\n" for item in sources), "ascii")
        found = discover(replace(options, target=trial))
        setup, trainer = found.trainer.setup(found.context), found.trainer
    recipe = Recipe(
        lengths=wanted_by(trainer.name, setup),
        audio=replace(setup.needs.audio, rate=setup.needs.audio.rate or options.sample_rate),
        needs_text=trainer.needs_text,
        hears_speech=trainer.needs_text or options.listen,
    )
    return recipe, found, setup


def _with_scripts(
    sources: list[Source], recipe: Recipe, encoding: str | None, passed_over: dict[Path, str]
) -> list[Source]:
    if not recipe.needs_text:
        texts = (path for source in sources for path in (*source.scripts, *source.documents))
        passed_over |= dict.fromkeys(texts, "this trainer needs no text")
        return [replace(source, scripts=()) for source in sources]
    usable = [keep_usable_scripts(source, encoding) for source in sources]
    for source, checked in zip(sources, usable, strict=True):
        passed_over |= {path: "it holds no words" for path in source.scripts if path not in checked.scripts}
    return usable


def _cut_all(cutters: list[Cutter], passed_over: dict[Path, str]) -> dict[Cutter, Cuts]:
    done = {}
    for cutter in cutters:
        try:
            cuts = cutter.cut()
        except UnusableError as error:
            passed_over[cutter.source.path] = storage.reason(error)
            continue
        if cuts.pieces:
            done[cutter] = cuts
        else:
            passed_over[cutter.source.path] = "no speech is heard in it" if cutter.recipe.needs_text else "it is silent"
    passed_over |= _unused_scripts(cutters, done)
    return done


def _without_unwanted(done: dict[Cutter, Cuts], round_: Round) -> dict[Cutter, Cuts]:
    """A decision that has found its clip in a new take is then one of that take, and so holds nothing back."""
    if not any(spans for cuts in done.values() for spans in cuts.moved.values()):
        return done
    decisions = round_.decided(_keys(done)).all
    return {cutter: hold_back_moved(cuts, decisions) for cutter, cuts in done.items()}


def _unused_scripts(cutters: list[Cutter], done: dict[Cutter, Cuts]) -> dict[Path, str]:
    used = {cutter.source.path.with_name(cuts.script) for cutter, cuts in done.items() if cuts.script}
    return {
        path: Message("{script} is the script", script=done[cutter].script)
        if cutter in done
        else "its recording gave no clip"
        for cutter in cutters
        for path in cutter.source.scripts
        if path not in used
    }


def _clips(done: dict[Cutter, Cuts]) -> Iterator[Clip]:
    for cutter, cuts in done.items():
        for piece in cuts.pieces:
            yield Clip(
                path=cutter.place(piece),
                text=piece.text,
                source=cutter.source.path,
                start=piece.start,
                end=min(piece.end, round(cuts.seconds, 3)),
                speaker=cutter.source.speaker,
                language=cuts.language,
                confidence=piece.confidence,
                reason=piece.fault,
            )
