"""From esd.list to the lists, as the web UI runs it. It converts any audio itself."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message
from tts_datacheck.language import spoken
from tts_datacheck.rules import audio, batches, config, features, lists, text
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.bert_vits2.bert_lists import RAW_LAYOUT, USUAL
from tts_datacheck.trainers.checkpoints import runs
from tts_datacheck.trainers.kit import Crash, Step, crashes, damages, drops, notes, only, warns
from tts_datacheck.trainers.shared import list_steps
from tts_datacheck.trainers.style_bert_vits2 import esd, styles, training

_SHORTEST, _LONGEST = 0.383, 11.62  # the resampled clips that the sampler keeps
_CACHES = (".spec.pt", ".bert.pt")
_LANGUAGES = tuple(training.VARIANT.tone_offsets)
_IN_TEXT_STEP = "The trainer stops with {exception} in the text step."
_BAD_LINES = Crash("Exception", _IN_TEXT_STEP, says=r"An error occurred in \d+ lines", inside="preprocess_text.py")
_TOO_FEW = Crash("ValueError", _IN_TEXT_STEP, says="Sample larger than population", inside="preprocess_text.py")
_LOGGED = "Preprocessing writes them to text_error.log, and goes on without them."
_NOT_FOUND = 'Preprocessing logs "Audio not found", and goes on without them.'
_UNDER_ITS_ROWS = "under each speaker's number of rows"
GATES = (
    kit.may_crash(lists.wrong_columns, _BAD_LINES),
    kit.may_refuse(_TOO_FEW, "val_per_lang", _UNDER_ITS_ROWS),
    *kit.may_drop(lists.wrong_separator, lists.wrong_columns, lists.byte_order_mark, lists.stray_characters),
    *kit.may_drop(lists.padding, text.unknown_language, features.superseded_row),
    *kit.may_drop(audio.missing_audio, audio.non_finite_audio),
)


def setup(context: kit.Context, target: Path | None) -> kit.Setup:
    reader = kit.SettingsReader(replace(context, config=None))
    home = None if context.source_format or target is None else target.parent
    name = home.name if home else kit.unused_name("voice", lambda name: [context.root / "Data" / name])
    chosen = reader.peek("use_jp_extra", context.given(training.JP_EXTRA))
    on_error, held_out = reader.text("yomi_error", "skip"), reader.integer("val_per_lang", 0, required=False, least=0)
    batch_size = reader.batch_size("batch_size", 2, required=False)
    route = (*_text_steps(on_error, chosen), *_clip_steps(), *_list_steps(held_out), *_stale_caches(home))
    list_format = esd.EsdList(layout=RAW_LAYOUT, lone_speaker=name, folder=f"Data/{name}")
    split = list_steps.list_split(
        context, list_format, kit.TRAIN, target, "", route, f"{list_format.folder}/{esd.LIST}"
    )

    options = ("-b", batch_size, "--yomi_error", on_error, *(("--val_per_lang", held_out) if held_out else ()))
    is_jp_extra = _is_japanese(context, target) if chosen is None else bool(chosen)
    return replace(
        kit.raw_setup(context, split, kit.Needs()),
        needs=kit.Needs(audio=kit.AudioFormat(USUAL.rate), languages=_LANGUAGES),
        launch=_launch(context, name, home, is_jp_extra, options),
        resolved=reader.finish(stage=kit.Stage.RAW),
    )


def _is_japanese(context: kit.Context, target: Path | None) -> bool:
    """JP-Extra suits only a set that is Japanese throughout."""
    if context.source_format:
        each = spoken.codes(spoken.of_each_row(context.corpus().rows, context.options.language))
        return set(each.drop_nulls()) & {"ja", "zh", "en"} == {"ja"}
    lines = context.lines(target).lines if target and target.is_file() else pl.Series([], dtype=pl.String)
    lines = lines.filter(lines.str.strip_chars() != "")
    return lines.str.contains(r"(?i)\|\s*j[ap]\s*\|").any() and not lines.str.contains(r"(?i)\|\s*(en|zh)\s*\|").any()


def _text_steps(on_error: str, is_jp_extra: object) -> Iterator[Step]:
    def reject(check: kit.Check) -> kit.Gate:
        if on_error != "skip":
            return crashes(check, _BAD_LINES)
        gate = list_steps.skips(check)
        return replace(gate, then=_LOGGED) if gate.effect == "drop" else gate

    yield from list_steps.column_steps(RAW_LAYOUT, reject)
    yield from list_steps.path_steps(RAW_LAYOUT, lambda check: replace(list_steps.skips(check), then=_NOT_FOUND))
    yield list_steps.NO_JUNK
    padded = ~pl.col("rewritten") & list_steps.PADDED_LANGUAGE
    yield reject(only(padded, lists.padding()))
    yield reject(text.unknown_language(_LANGUAGES))
    if is_jp_extra is None:
        advice = "Untick the JP-Extra box of the web UI, which is ticked at first."
        check = replace(training.NOT_JAPANESE, summary="Rows are not Japanese", advice=advice)
        yield notes(check, "JP-Extra would give them BERT features of all zeros.")
    else:
        yield damages(only(bool(is_jp_extra), training.NOT_JAPANESE), training.ZERO_FEATURES)


def _clip_steps() -> Iterator[Step]:
    summary = "Names do not count from wavs, or do not end in .wav as every clip does once it is resampled"
    advice = "Write a.wav for raw/a.mp3, as `datacheck fix` does."
    misnamed = replace(audio.missing_audio(), summary=summary, advice=advice, where=pl.col("form") == esd.MISNAMED)
    yield drops(misnamed, _NOT_FOUND)
    yield drops(
        replace(audio.missing_audio(), advice=Message("Put them into {folder}, or take the rows out.", folder=esd.RAW)),
        _NOT_FOUND,
    )
    for check in (audio.unreadable_audio(), audio.non_finite_audio()):
        yield drops(check, "Resampling skips them with a warning, and their rows are then left out.")
    repeated = kit.ON_DISK & kit.USED & ~pl.when(kit.USED).then("audio").is_first_distinct()
    check = replace(features.superseded_row(repeated), summary="Rows name the clip of an earlier row")
    yield drops(check, "Preprocessing keeps only the first.")


def _list_steps(held_out: int) -> Iterator[Step]:
    nothing = batches.no_row_left("No row is left")
    yield crashes(
        nothing,
        replace(styles.NO_ARRAYS, when="The trainer stops with {exception} when training starts."),
        "The preprocessing itself reports success.",
    )
    fewest = kit.USED.sum().over("speaker").filter(kit.USED).min()
    check = config.wrong_value("val_per_lang", held_out, _UNDER_ITS_ROWS)
    yield crashes(kit.as_whole(fewest < held_out, check), _TOO_FEW)
    yield damages(kit.as_whole(fewest == held_out, check), "A speaker is left without a training row.")
    seconds = pl.col("seconds")
    yield drops(batches.under_seconds(seconds, _SHORTEST, batches.NO_BUCKET))
    yield drops(batches.over_seconds(seconds, _LONGEST))


def _stale_caches(home: Path | None) -> Iterator[Step]:
    """No step clears them, and a BERT feature is kept if its text has as many phonemes as before."""
    if home and any(any(home.glob(f"{styles.WAVS}/**/*{suffix}")) for suffix in _CACHES):
        summary = Message(
            "{folder} holds spectrograms or BERT features of an earlier run", folder=words.shown(home / styles.WAVS)
        )
        advice = "If you have changed clips or texts since, delete its .spec.pt and .bert.pt files first."
        check = replace(features.stale_cache(summary, pl.lit(True)), advice=advice, where=True, detail=None)
        yield warns(check, "Preprocessing keeps them, and the trainer would learn from them.")


def _launch(
    context: kit.Context, name: str, home: Path | None, is_jp_extra: bool, options: tuple[object, ...]
) -> kit.Launch:
    written = (context.destination or context.out) / "Data" / name
    is_new = home is None or not context.knows_root
    if is_new:  # preprocessing would empty the models of an earlier run, and keep its features
        name = kit.unused_name(runs.name(context), lambda name: [context.root / "Data" / name])
    script, folder = training.JP_SCRIPT if is_jp_extra else training.PLAIN_SCRIPT, f"Data/{name}"
    flags = (*map(str, options), *(["--use_jp_extra"] if is_jp_extra else []))
    steps = (("python", "preprocess_all.py", "-m", name, *flags), *training.starting(context, folder))
    kept = Message(
        "First delete the .spec.pt and .bert.pt files in {folder}/{wavs}, or they outlive the repair.",
        folder=folder,
        wavs=styles.WAVS,
    )
    template = "Before all that, put the repair in place with `datacheck fix --apply`, or use {written} as {folder}."
    if is_new:
        template = "First copy {written} into the checkout, as {folder}."
    return kit.Launch(
        ("python", script, "-c", f"{folder}/config.json", "-m", folder),
        reminders=(kept,) if not is_new and any(_stale_caches(home)) else (),
        reminders_unless_applied=(Message(template, written=words.shown(written), folder=folder),),
        steps=steps,
        products={steps[0]: _product(folder)},
        places={folder: written},
    )


def _product(folder: str) -> kit.Product:
    """train.list and val.list. Style vectors come last."""
    lists = (f"{folder}/train.list", f"{folder}/val.list")
    caches = tuple(f"{folder}/{styles.WAVS}/**/*{suffix}" for suffix in _CACHES)
    return kit.Product(f"{folder}/[tv]*.list", ".npy", lists, f"{folder}/models", caches)
