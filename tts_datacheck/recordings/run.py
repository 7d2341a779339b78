"""Cuts every recording, lists the clips in a manifest, and has the repair make the trainer's input of that."""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from tts_datacheck.audio.track import UnusableError
from tts_datacheck.core import storage, words
from tts_datacheck.core.errors import DatacheckError, ListingError
from tts_datacheck.core.messages import Message, as_message
from tts_datacheck.core.options import DEFAULT_OUT, FixOptions, ScanOptions
from tts_datacheck.core.results import Fix
from tts_datacheck.core.workspace import absolute
from tts_datacheck.cutting.lengths import wanted_by
from tts_datacheck.cutting.transcriber import LazyRecogniser
from tts_datacheck.measure.runner import Prober
from tts_datacheck.recordings import review, summary
from tts_datacheck.recordings.clips import Cuts, Cutter, Recipe
from tts_datacheck.recordings.find import Source, find_sources
from tts_datacheck.recordings.result import Clip, Prepared
from tts_datacheck.recordings.script_choice import keep_usable_scripts
from tts_datacheck.recordings.speakers import choose_sources, require_one_voice
from tts_datacheck.repair import decisions, journal
from tts_datacheck.repair.output import OutFiles, Output
from tts_datacheck.repair.repairs.languages import require_supported
from tts_datacheck.repair.run import fix
from tts_datacheck.scanning.discover import Found, discover
from tts_datacheck.trainers import TRAINERS
from tts_datacheck.trainers.base import Setup, Voices

_MANIFEST = "clips.jsonl"
_FILES_NAMED = 20


def prepare(options: ScanOptions, fix_options: FixOptions, prober: Prober) -> Prepared:
    if options.target is None or not (options.trainer or options.config):
        raise DatacheckError(
            "Name the recordings, and with --trainer one of: {trainers}.", trainers=", ".join(TRAINERS)
        )
    if fix_options.decisions:
        decisions.read_decisions(fix_options.decisions)  # a wrong name should not wait for an hour of work
    target, out = absolute(options.target), absolute(options.out or DEFAULT_OUT)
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
    with journal.locked(out / journal.LOCK, words.shown(out)):
        done = _cut_all([Cutter(source, recipe, out, loader, require_language) for source in sources], passed_over)
        clips = list(_clips(done))
        if not clips:
            raise _nothing_in(target, passed_over)
        splits = {source.path: source.split for source in sources}
        manifest = "".join(_entry(clip, splits[clip.source], out) for clip in clips).encode("utf-8", "replace")
        Output(out, found.context.root, ()).write(OutFiles(files={out / _MANIFEST: manifest}))
    spoken = {cuts.language for cuts in done.values()}
    language = options.language or (spoken.pop() if len(spoken) == 1 else None)
    for_repair = replace(options, target=out / _MANIFEST, trainer=None, language=language, speaker_level=None)
    repair = _repaired(clips, for_repair, replace(fix_options, to=found.trainer.name), prober)
    kept, held = review.trace_clips(clips, repair)
    repair = replace(repair, after=review.with_drafts(repair.after, kept))
    cuts = {cutter.source: cuts for cutter, cuts in done.items()}
    todo = summary.todo(cuts, kept, review.find_unconfirmed(clips, held))
    return Prepared(
        **vars(replace(repair, todo=(*todo, *repair.todo))),
        clips=tuple(kept),
        held_back=tuple(held),
        passed_over=passed_over,
        manifest=out / _MANIFEST,
        summary=tuple(summary.done(cuts, kept, held)),
        review_command=_review_command(options, fix_options),
        review=review.with_held_back(repair, held),
    )


def _repaired(clips: list[Clip], options: ScanOptions, fix_options: FixOptions, prober: Prober) -> Fix:
    if fix_options.decisions or not all(clip.reason for clip in clips):
        return fix(options, fix_options, prober)
    # No trainer can be given an empty set, but the clips still need a report in which to be reviewed.
    plain = ScanOptions(target=options.target, out=options.out)
    repair = fix(plain, FixOptions(to="generic"), prober)
    findings = tuple(replace(item, advice="Review the clips that are set aside.") for item in repair.after.findings)
    return replace(repair, after=replace(repair.after, findings=findings), todo=())


def _review_command(options: ScanOptions, fix_options: FixOptions) -> tuple[str, ...]:
    """The same again, with what the report saves."""
    of_the_set = replace(options, target=None, jobs=None, scheduler=None, cache=True, pitch=False)
    flags = (*of_the_set.as_flags(), *replace(fix_options, decisions=Path("decisions.json")).as_flags())
    return ("datacheck", "prepare", words.shown(options.target or "."), *flags)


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
        trial = Path(folder, _MANIFEST)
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


def _entry(clip: Clip, split: str | None, out: Path) -> str:
    entry = {
        "audio_filepath": words.relative(clip.path, out),
        "text": clip.text,
        "speaker": clip.speaker,
        "language": clip.language and clip.language.upper(),
        "split": split,
        "source": clip.source.as_posix(),
        "start": clip.start,
        "end": clip.end,
        "draft_confidence": clip.confidence,
        "held_back": clip.reason,
    }
    return json.dumps({key: value for key, value in entry.items() if value is not None}, ensure_ascii=False) + "\n"
