"""Data that has no trainer yet."""

from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.core.columns import IS_EXCERPT
from tts_datacheck.core.messages import Message
from tts_datacheck.core.results import Setting
from tts_datacheck.formats.plain import Manifest, PlainTable, recognise
from tts_datacheck.formats.table import lacks_bars
from tts_datacheck.rules import audio, lists, splits
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.kit import Step, notes, only, warns

_NO_TRAINER = (
    "No trainer was named, so only what all of them need was checked: that the clips can be read, how they sound, and"
    " that no transcript is empty. The clips' lengths and the amount of speech were not judged. --trainer names one."
)


@dataclass(frozen=True, kw_only=True)
class _SavedTable(PlainTable):
    def read(self, context: kit.Context, path: Path) -> kit.Loaded:
        loaded, source = super().read(context, path), context.lines(path)
        separated = replace(lists.wrong_separator(), where=lacks_bars(source))
        then = "Trainers that read a metadata.csv without a header split it at bars."
        return replace(loaded, gates=(*loaded.gates, _not_utf8(source), warns(separated, then)))


@dataclass(frozen=True, kw_only=True)
class _SavedManifest(Manifest):
    def read(self, context: kit.Context, path: Path) -> kit.Loaded:
        loaded = super().read(context, path)
        return replace(loaded, gates=(*loaded.gates, _not_utf8(context.lines(path))))


_AS_SAVED: dict[str, kit.Format] = {form.name: form for form in (_SavedTable(), _SavedManifest())}


def _not_utf8(source: kit.Lines) -> Step:
    """`fix` changes this although no row is at fault, so the scan has to name it."""
    return warns(kit.needs_utf8(source.decoded).check, "Most trainers need UTF-8.")


def setup(context: kit.Context) -> kit.Setup:
    target, validation, rate = context.target, context.options.val, context.options.sample_rate
    if target is None:
        raise kit.DatacheckError(
            "Name the corpus to check: a metadata.csv, a JSON Lines manifest or a folder of audio."
        )
    found = [_split(context, kit.TRAIN, target, kit.NO_CLIPS)]
    if validation:
        empty = splits.empty_validation(advice="Move a few rows into it, or leave out --val.")
        split = _split(
            context, kit.VALIDATION, validation, replace(kit.unusable(empty), then="Most trainers stop on that.")
        )
        found.append(replace(split, output=f"validation{''.join(Path(split.output).suffixes)}"))
    return kit.Setup(
        splits=tuple(found),
        derive=kit.plain_derive,
        needs=kit.Needs(audio=kit.AudioFormat(rate), converts_all=rate is not None),
        stage=kit.Stage.PLAIN,
        resolved=kit.ResolvedSettings((Setting("form", _described(context, target), "the data"),)),
        exempt=IS_EXCERPT,
        remarks=(_NO_TRAINER,),
    )


def _split(context: kit.Context, name: str, path: Path, if_empty: Step) -> kit.Split:
    form = recognise(context, path)
    route = (kit.unusable(_unreadable_lines(context, path)), if_empty, *kit.clip_steps(), _mixed_formats)
    if not form.output:
        return kit.Split(
            name=name, format=Manifest(), path=path, route=route, output=Manifest.output, source_format=form
        )
    is_array = isinstance(form, Manifest) and context.lines(path).is_json_array
    output = "manifest.json" if is_array else form.output
    return kit.Split(name=name, format=_AS_SAVED.get(form.name, form), path=path, route=route, output=output)


def _unreadable_lines(context: kit.Context, path: Path) -> kit.Check:
    check = lists.wrong_columns(_described(context, path))
    if not isinstance(recognise(context, path), Manifest):
        return check
    advice = "Write each as valid JSON that names its clip: on one line, in double quotes, with no comma before the }."
    return replace(check, advice=advice, detail=pl.col("raw").str.replace(r"^(.{40}).{4,}(.{30})$", "${1}...${2}"))


def _described(context: kit.Context, path: Path) -> str:
    match recognise(context, path):
        case kit.AudioFolder():
            return "a folder of audio"
        case Manifest():
            return '{"audio_filepath": ..., "text": ...}'
        case PlainTable():
            return str(kit.table_layout(context.lines(path)))
        case other:
            return other.name


def _mixed_formats(state: kit.Walk) -> None:
    rates = state.rows.filter(kit.USED).group_by("rate").len().drop_nulls().sort("len", "rate")["rate"]
    if len(rates) > 1:
        state.meet(warns(audio.mixed_rates(rates[-1]), "Most trainers need one rate."))
    state.meet(notes(only(kit.USED, audio.not_mono()), "Most trainers need mono."))


GENERIC = kit.Trainer(
    name="generic",
    title=Message("a plain corpus"),
    upstream="",
    commit="",
    setup=setup,
    amount=kit.Amount("Name a trainer with --trainer to see how much it asks for"),
    detect=kit.Detect(data_keys=()),
)
