"""FullSubNet's validation: folders of noisy clips, each with a clean twin. Every fault waits for epochs."""

import glob
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tts_datacheck.core import columns, words
from tts_datacheck.core.messages import Message, phrases, sentences
from tts_datacheck.rules import audio, splits
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.kit import Crash, Step, crashes, damages

ARGS = "validation_dataset.args"
_KEY = f"{ARGS}.dataset_dir_list"
_EXTENSIONS = ("aac", "au", "flac", "m4a", "mp3", "ogg", "wav")
_SCORED = ("with_reverb", "no_reverb")
_HALF_SUPPORTED = ("dns_2_emotion", "dns_2_singing", "dns_2_non_english")
_KIND = pl.col("audio").str.extract(r"([^/]*)/[^/]*/[^/]*$")
_WHEN = "The trainer stops with {exception} at the first validation, after whole epochs of training."
_ARRANGE = (
    "Keep noisy clips in with_reverb/noisy or no_reverb/noisy, and their twins as clean/clean_fileid_<id>.wav beside"
    " that."
)


def split(reader: kit.SettingsReader) -> kit.Split:
    context, rate = reader.context, reader.integer(f"{ARGS}.sr", 16000)
    listed = reader.value(_KEY, kit.MISSING if reader.config else [], shown=False)
    if isinstance(listed, str):
        reader.refuse(_NO_SCORES, _KEY, listed, "a list of folders", right=[listed])
    entries = [entry for entry in (listed if isinstance(listed, list) else [listed]) if isinstance(entry, str)]
    given = None if context.options.val == context.target else context.options.val  # clean speech cannot validate it
    folders = [given] if given else [context.root / os.path.expanduser(entry) for entry in entries]
    unnamed = kit.absent(kit.unchecked("The validation folders, as no config names them"))
    return kit.Split(
        name=kit.VALIDATION,
        format=_NoisyFolders(folders=tuple(folders)),
        path=context.config.path if context.config else given,
        route=tuple(_route(folders, rate)),
        absence=None if context.config or folders else unnamed,
        is_speech=False,
    )


def _noisy_clips(folder: Path) -> list[str]:
    """As librosa's `find_files` finds them: through glob, so brackets in a path are a pattern."""
    found = set()
    for parent, _, _ in os.walk(folder / "noisy"):
        for extension in (*_EXTENSIONS, *map(str.upper, _EXTENSIONS)):
            found |= set(glob.glob(os.path.join(parent, f"*.{extension}")))
    return sorted(path.replace(os.sep, "/") for path in found if path.isprintable())


@dataclass(frozen=True, kw_only=True)
class _NoisyFolders(kit.Format):
    folders: tuple[Path, ...]

    def read(self, context: kit.Context, path: Path) -> kit.Loaded:
        clips = pl.Series("audio", [clip for folder in self.folders for clip in _noisy_clips(folder)], pl.String)
        listed = self.listed(context, pl.col("audio"))
        rows = clips.to_frame().with_columns(path=listed, line=pl.lit(0, pl.Int32), is_row=True)
        return kit.Loaded(columns.completed(rows, columns.LISTED))


def _why_empty(folder: Path) -> str:
    if not os.path.isdir(folder):
        return Message("{folder} does not exist", folder=words.shown(folder))
    if not os.path.isdir(folder / "noisy"):
        return Message("{folder} has no folder named noisy", folder=words.shown(folder))
    if "[" in str(folder):
        return Message("the brackets in {folder} hide its files from the trainer's search", folder=words.shown(folder))
    return Message("{folder}/noisy has no file with a plain audio extension", folder=words.shown(folder))


def with_twins(rows: pl.DataFrame, prober: kit.Prober) -> pl.DataFrame:
    parts = pl.col("audio").str.extract_groups(r"^(.*)/noisy/(?:[^/]*_)?([^/_]*)$").struct
    twin = pl.when(pl.col("split") == kit.VALIDATION).then(parts.field("1") + "/clean/clean_fileid_" + parts.field("2"))
    twins = prober.audio(rows.select(audio=twin))
    return rows.with_columns(
        twins[name].alias(f"twin_{name}") for name in ("audio", "state", "channels", "rate", "samples", "peak")
    )


_NO_SCORES = Crash("ZeroDivisionError", _WHEN, says="by zero", inside="_validation_epoch")


def _route(folders: list[Path], rate: int) -> Iterator[Step]:
    why = phrases("; ", map(_why_empty, folders[:3])) or "the config lists no folder"
    advice = sentences(Message("Correct {key}.", key=_KEY), _ARRANGE)
    yield crashes(splits.empty_validation(advice=advice, why=why), _NO_SCORES)
    misplaced = splits.validation_layout(
        "Noisy clips are not two levels under with_reverb or no_reverb",
        _ARRANGE,
        ~_KIND.is_in([*_SCORED, *_HALF_SUPPORTED]),
    )
    yield crashes(misplaced, Crash("NotImplementedError", _WHEN, says="Not supported dir"))
    yield crashes(
        splits.validation_layout(
            "The trainer keeps no scores for this kind of folder", _ARRANGE, _KIND.is_in(_HALF_SUPPORTED)
        ),
        Crash("KeyError", _WHEN, says="Emotion|Singing|Non_english"),
    )
    only_dry = splits.validation_layout(
        "No validation folder is named with_reverb",
        Message("Add one to {key}.", key=_KEY),
        (_KIND == "no_reverb").any() & ~(_KIND == "with_reverb").any(),
        whole=True,
    )
    yield damages(only_dry, "The score is then NaN, so the trainer never saves a best checkpoint.")
    yield crashes(audio.unreadable_audio(), Crash("NoBackendError", _WHEN, says="^$"))
    yield from _pair_steps(rate)


def _pair_steps(rate: int) -> Iterator[Step]:
    twin_samples = (pl.col("twin_samples") * rate + pl.col("twin_rate") - 1) // pl.col("twin_rate")
    name = pl.col("twin_audio").str.extract(r"([^/]*/[^/]*)$")
    faults = (
        (
            pl.col("twin_state") != "ok",
            pl.format("there is no {}", name),
            Crash("FileNotFoundError", _WHEN, says="clean_fileid"),
        ),
        (
            pl.max_horizontal("channels", "twin_channels") > 1,
            pl.lit("not mono"),
            Crash("AssertionError", _WHEN, inside="_validation_epoch"),
        ),
        (
            kit.resampled(rate) != twin_samples,
            pl.lit("their lengths differ"),
            Crash("AssertionError", _WHEN, inside="_validation_epoch"),
        ),
        (
            pl.col("seconds") < 0.25,
            pl.lit("under 0.25 s, too short for PESQ"),
            Crash("BufferTooShortError", _WHEN, says="."),
        ),
        (pl.col("twin_peak") == 0, pl.lit("the clean clip is silent"), Crash("NoUtterancesError", _WHEN, says=".")),
    )
    for where, problem, raises in faults:
        advice = (
            "A noisy clip x_<id>.wav needs a mono twin clean/clean_fileid_<id>.wav, of the same length to the sample."
        )
        yield crashes(
            splits.bad_twin(pl.when(kit.ON_DISK & _KIND.is_in(_SCORED) & where).then(problem), advice), raises
        )
