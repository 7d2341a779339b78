"""The folder that "Preprocess Dataset" takes. It mixes to mono, resamples and cuts the recordings itself."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.core.columns import IS_AUDIO
from tts_datacheck.core.messages import Message
from tts_datacheck.formats.plain import AudioFolder
from tts_datacheck.rules import audio, batches, speakers
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.applio import releases, training
from tts_datacheck.trainers.base import Product
from tts_datacheck.trainers.checkpoints import runs
from tts_datacheck.trainers.kit import Step, drops, notes, only, warns
from tts_datacheck.trainers.rvc import unit_lists

_FOLDER = "dataset"
_TAKEN = r"(?i)\.(wav|mp3|flac|ogg)$"
_LOUDEST = 2.5
_SHORTEST, _LONGEST = 0.382, 6.757  # the float slices that the sampler keeps
_LOST = "Preprocessing prints one error, leaves them out and goes on."
GATES = (
    *kit.may_drop(speakers.speaker_not_a_number, audio.not_wav),
    *kit.may_drop(audio.non_finite_audio, audio.over_full_scale, audio.silent_audio),
)


def _is_as_given(context: kit.Context) -> bool:
    """Whether the target is a folder that the user could give to the preprocessing as it is."""
    return context.source_format is None or isinstance(context.source_format, AudioFolder)


@dataclass(frozen=True, kw_only=True)
class _NumberedFolders(kit.SpeakerFolders):
    """Clips at the top are speaker 0, and any other is numbered by the folder that it lies in."""

    def adopt(self, context: kit.Context, corpus: kit.Loaded) -> kit.Loaded:
        if _is_as_given(context) and context.target:
            corpus = _by_folder(corpus, context.target)
        return super().adopt(context, replace(corpus, rows=corpus.rows.with_columns(pl.col("speaker").fill_null("0"))))


def _by_folder(corpus: kit.Loaded, top: Path) -> kit.Loaded:
    """Whoever numbered a subfolder, and has none deeper, meant it as Applio does, and needs no question."""
    inside = pl.col("audio").str.strip_prefix(f"{top.as_posix()}/")
    rows = corpus.rows.with_columns(speaker=inside.str.extract(r"([^/]+)/[^/]*$"))
    is_flat = inside.str.count_matches("/").max() <= 1
    if not rows.select(is_flat & pl.col("speaker").str.contains(r"^\d{1,2}$").any()).item():
        return replace(corpus, rows=rows.with_columns(meant_speaker=corpus.rows["speaker"].fill_null("0")))
    doubt = speakers.unsure_speakers.name
    gates = (step for step in corpus.gates if not (isinstance(step, kit.Gate) and step.check.rule == doubt))
    return replace(corpus, rows=rows, gates=tuple(gates))


def setup(context: kit.Context) -> kit.Setup:
    reader = kit.SettingsReader(replace(context, config=None))
    rate = unit_lists.rate_to_train_at(context, "Applio", context.given(training.RATE))
    cutting = reader.text("cut_preprocess", "Automatic").capitalize()
    normalising = reader.text("normalization_mode", "post")
    chunk = reader.number("chunk_len", 3.0, required=False)
    split = kit.raw_folder(context, _NumberedFolders(folder=_FOLDER))
    route = (*split.route, *_intake(context), *_decoding(normalising != "none"), *_lengths(cutting, chunk))
    slicing = {"cut_preprocess": cutting} | ({"chunk_len": f"{chunk:.1f}"} if cutting == "Simple" else {})
    slicing |= {} if releases.is_before(context, "3.3.1") else {"normalization_mode": normalising}
    launch = _launch(context, reader, rate, slicing)
    needs = kit.Needs(audio=kit.AudioFormat(rate), speakers=kit.Speakers(count=training.STOCK_SPEAKERS))
    plain = kit.raw_setup(context, replace(split, route=route), needs, derive=_derive)
    return replace(plain, launch=launch, resolved=reader.finish(stage=kit.Stage.RAW))


def _derive(rows: pl.DataFrame, prober: kit.Prober) -> pl.DataFrame:
    return kit.with_speaker_ids(kit.plain_derive(rows, prober))


def _intake(context: kit.Context) -> Iterator[Step]:
    def lost(gate: kit.Gate) -> kit.Gate:
        return gate if _is_as_given(context) else notes(gate.check)

    summary = "Files end in something other than .wav, .mp3, .flac or .ogg"
    ignored = replace(audio.not_wav(), summary=summary, where=~pl.col("audio").str.contains(_TAKEN), detail=None)
    yield lost(drops(ignored, "Preprocessing skips them silently."))
    named = speakers.speaker_not_a_number()
    advice = (
        "If they are all of one voice, move the clips to the top of the folder. Else `datacheck fix` numbers the"
        " speakers, and writes down who is who."
    )
    yield lost(drops(replace(named, advice=advice), "Preprocessing skips a subfolder whose name is not a number."))
    limit = Message("The pretrained model's number of speakers")
    beyond = speakers.speaker_out_of_range(training.STOCK_SPEAKERS, limit)
    yield kit.Gate(replace(beyond, advice=training.NUMBERING), "crash", "Training will stop with IndexError.")
    number = pl.col("speaker_id")
    gaps = number.is_between(number.filter(kit.USED).n_unique(), training.STOCK_SPEAKERS - 1)
    check = replace(
        beyond, summary="Speakers' folders are not numbered from 0 without gaps", advice="Renumber them.", where=gaps
    )
    yield notes(check, "That trains from a pretrained model, and stops with IndexError without one.")


def _decoding(normalises: bool) -> Iterator[Step]:
    beyond_libsndfile = replace(audio.not_wav(), where=kit.USED & IS_AUDIO & ~pl.col("decodes"))
    for check in (audio.unreadable_audio(), audio.decoding_fails(), beyond_libsndfile, audio.non_finite_audio()):
        yield drops(check, _LOST)
    yield drops(only(normalises, audio.over_full_scale(_LOUDEST)), _LOST)
    yield drops(only(normalises, only(pl.col("peak") == 0, audio.silent_audio())), _LOST)


def _lengths(cutting: str, chunk: float) -> Iterator[Step]:
    seconds = pl.col("seconds")
    if cutting == "Simple":
        yield drops(
            batches.under_seconds(seconds, chunk, "Clips are under {seconds:.3g} s, less than one whole chunk"),
            "They yield no slice.",
        )
    yield drops(batches.under_seconds(seconds, _SHORTEST, batches.NO_BUCKET))
    if cutting == "Skip":
        advice = 'Choose "Automatic" cutting, or cut them into shorter clips.'
        yield drops(replace(batches.over_seconds(seconds, _LONGEST), advice=advice))
    total = seconds.filter(kit.USED).sum()
    little = batches.nothing_to_train("There is under half a minute of audio", "Add recordings.", total < 30)
    yield warns(little, "The trainer needs three batches, and may end with a message that there is not enough data.")


def _launch(context: kit.Context, reader: kit.SettingsReader, rate: int, slicing: dict[str, str]) -> kit.Launch:
    """Under a name that is new: nothing is ever cleared, so an old one keeps its slices, features and config."""
    given = (
        "" if context.source_format else (context.target or Path()).stem
    )  # a conversion's list has no name of the user's
    stem = re.sub(r"[^A-Za-z0-9-]+", "-", given).strip("-") or "voice"
    own = replace(context, set_id=context.set_id + context.out.name)  # a pack's folder is named for its contents
    name = kit.unused_name(runs.name(own, stem), lambda name: [context.root / "logs" / name])
    folder = context.out / _FOLDER
    steps: dict[str, dict[str, object]] = {
        "preprocess": {"dataset_path": context.beside(training.SCRIPT).named(folder), "sample_rate": rate, **slicing},
        "extract": {"sample_rate": rate, "include_mutes": 2, "gpu": unit_lists.gpu_list(context)},
    }
    slicer, extractor = (releases.core_command(context, step, name, values) for step, values in steps.items())
    on_page = Message(
        "To train in the web UI instead, give a new model name, choose {rate} as the sampling rate and {folder} as the"
        ' dataset path, and click "Preprocess Dataset" and "Extract Features".',
        rate=rate,
        folder=folder.as_posix(),
    )
    return kit.Launch(
        training.command(reader, name, rate, training.read_batch_size(reader)),
        (on_page,),
        preprocessed=context.root / "logs" / name,
        steps=(slicer, extractor),
        products={
            slicer: Product(f"logs/{name}/{training.SLICES}/*.wav"),
            extractor: Product(f"logs/{name}/{training.LIST}"),
        },
    )
