"""RVC's loader, which Applio inherits. Rows name a clip, its speech units, two pitch tracks and a speaker."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message
from tts_datacheck.rules import audio, features
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.checkpoints import find, generators
from tts_datacheck.trainers.kit import AT_THE_ROW, Crash, Step, crashes, damages, drops, only
from tts_datacheck.trainers.shared import caches, list_steps
from tts_datacheck.trainers.shared.audio_steps import OTHER_RATE, SLICING

LAYOUT = kit.Layout(("path", "feature_path", "f0_path", "f0nsf_path", "speaker"))
USUAL = kit.Acoustics(rate=40000, hop=400, fft=2048, window=2048, segment=12800, mels=125)
RATES = (32000, 40000, 48000)
MUTE = pl.col("path").str.contains(r"[/\\]mute(_spin(-v2)?)?[/\\]")
FEATURES = "enc_p.emb_phone.weight"
_DECODERS = {
    (20, 12, 4, 4): "24000 Hz",
    (20, 16, 4, 4): "32000 Hz",
    (16, 16, 4, 4): "40000 Hz",
    (24, 20, 4, 4): "48000 Hz",
    (16, 16, 4, 4, 4): "version 1 at 32000 or 48000 Hz",
}
_MOST_FRAMES = 900
UNIT_FRAMES = (2 * kit.dimension("units", 0)).clip(upper_bound=_MOST_FRAMES)
# The encoder's window and stride lose up to four frames, and pitch trackers round differently.
_SLACK_FRAMES = 6


@dataclass(frozen=True)
class UnitLoader:
    acoustics: kit.Acoustics
    sampler: kit.Sampler
    divisor: float | None  # of the samples, as `SpectrogramCache` takes it
    units: kit.Feature
    tracks: tuple[kit.Feature, ...]  # the coarse one, then the one in Hz; none for a model without pitch

    @property
    def cache(self) -> caches.SpectrogramCache:
        return caches.SpectrogramCache(".spec.pt", self.acoustics.spectrogram(), self.divisor)

    @property
    def layout(self) -> kit.Layout:
        return LAYOUT if self.tracks else kit.Layout(("path", "feature_path", "speaker"))

    @property
    def features(self) -> tuple[kit.Feature, ...]:
        return (self.units, *self.tracks)

    @property
    def _frames(self) -> pl.Expr:
        """At another rate the lengths cannot agree, and converting the clip cures both."""
        return pl.when(pl.col("rate") == self.acoustics.rate).then(pl.col("spec_frames").clip(upper_bound=_MOST_FRAMES))

    def derive(self, rows: pl.DataFrame, prober: kit.Prober) -> pl.DataFrame:
        lengths = self.acoustics.lengths(bytes_per_sample=3)
        return self.cache.measure(kit.with_speaker_ids(rows.with_columns(**lengths)), prober)

    def build_setup(
        self, reader: kit.SettingsReader, split: kit.Split, speakers: kit.Speakers, launch: kit.Launch, *remarks: str
    ) -> kit.Setup:
        needs = kit.Needs(
            audio=kit.AudioFormat(self.acoustics.rate, "FLOAT"),
            speakers=speakers,
            features=self.features,
            caches=kit.Caches((".spec.pt",), self.cache.transform.bins),
        )
        return kit.Setup(
            splits=(split,),
            derive=self.derive,
            needs=needs,
            launch=launch,
            resolved=reader.finish(),
            sampler=self.sampler,
            exempt=MUTE,
            remarks=remarks,
        )

    def start_up(self, title: str) -> Iterator[Step]:
        units, layout = self.units, self.layout
        yield from list_steps.column_steps(layout, list_steps.crash_with(list_steps.UNPACKING))
        yield drops(only(pl.col("feature_path") == "", features.missing_feature(units.name, units.what, units.step)))
        yield from list_steps.path_steps(layout, list_steps.crash_with(kit.NO_FILE))
        yield list_steps.NO_JUNK
        yield crashes(only(~MUTE, audio.missing_audio()), kit.NO_FILE)
        restore = Message(
            "Restore logs/mute from the {title} download. The web UI adds these rows to every list.", title=title
        )
        yield crashes(only(MUTE, replace(audio.missing_audio(), advice=restore)), kit.NO_FILE)

    def rate_steps(self) -> Iterator[Step]:
        """The silence is the trainer's own file, which other experiments use too, so it is never converted."""
        check = audio.wrong_rate(self.acoustics.rate)
        yield crashes(only(~MUTE, check), OTHER_RATE)
        summary = Message("The rows of silence name a file that is not at {rate} Hz", rate=self.acoustics.rate)
        advice = Message("Choose {rate} Hz in the web UI, which then lists the right one.", rate=self.acoustics.rate)
        listed = features.stale_feature("", "", pl.col("rate"), pl.lit(self.acoustics.rate), MUTE & check.where)
        yield crashes(replace(listed, summary=summary, advice=advice, detail=check.detail), OTHER_RATE)

    def cache_name_steps(self, readable: pl.Expr, overwritten: Crash) -> Iterator[Step]:
        lost = replace(audio.overwrites_audio(), where=readable & audio.NO_WAV_IN_PATH)
        yield crashes(lost, overwritten, "By then a spectrogram has replaced the recording.")
        no_folder = Crash("FileNotFoundError", AT_THE_ROW, says=r"\.spec\.pt.*[/\\]")
        yield crashes(only(readable & audio.WAV_IN_FOLDER, audio.unusable_name()), no_folder)

    def short_units(self) -> kit.Check:
        return self.units.stale(UNIT_FRAMES, self._frames, self._frames - _SLACK_FRAMES > UNIT_FRAMES)

    def long_units(self) -> kit.Check:
        return self.units.stale(UNIT_FRAMES, self._frames, self._frames + 2 * _SLACK_FRAMES < UNIT_FRAMES)

    def length_steps(self) -> Iterator[Step]:
        fatal = self.acoustics.segment_frames - 3 >= UNIT_FRAMES
        yield crashes(only(fatal, self.short_units()), SLICING)
        yield damages(only(~fatal, self.short_units()), "The trainer cuts the audio to match, with no warning.")
        for track in self.tracks:
            length = kit.dimension(track.name, 0)
            short = track.stale(length, self._frames, length < self._frames - _SLACK_FRAMES)
            yield damages(short, "The trainer pads it with zeros.")

    def coarse_steps(self) -> Iterator[Step]:
        outside = (pl.col("coarse_most") > 255) | (pl.col("coarse_least") < 0)
        for track in self.tracks[:1]:
            check = features.bad_feature_values(track.what, track.step, "numbers outside 0 to 255", outside)
            yield crashes(check, kit.OUTSIDE_EMBEDDING)


def frame_seconds(acoustics: kit.Acoustics) -> float:
    """Of the sampler, which takes three bytes for a sample of four."""
    return acoustics.frame_seconds * 3 / 4


def list_of(context: kit.Context) -> Path | None:
    place = context.target or (context.config.path.parent if context.config else None)
    return place / "filelist.txt" if place and place.is_dir() else place


def experiment_name(context: kit.Context, file: Path | None) -> str | None:
    """A repair's copy of the list still names the features in the experiment's folder."""
    folders = (Path(row[1]).parent.parent for row in context.sample(file) if len(row) in (3, 5))
    named = (folder for folder in (*([file.parent] if file else ()), *folders) if folder.parent.name == "logs")
    return next((folder.name for folder in named if not is_mute_folder(folder)), None)


def places(context: kit.Context, file: Path | None, name: str, *others: str) -> dict[str, Path]:
    """The index is made of the folder of features in logs/<name>, whatever the list names. `others` lie beside that."""
    found = {own: context.out / own for own in ("filelist.txt", "config.json")}
    features = (context.resolve(row[1]) for row in context.sample(file) if len(row) in (3, 5))
    if folder := next((path.parent for path in features if path and not is_mute_folder(path.parent.parent)), None):
        found |= {own: folder.parent / own for own in (folder.name, *others)}
    return {f"logs/{name}/{own}": path for own, path in found.items()}


def gpu_list(context: kit.Context) -> str:
    return "-".join(map(str, range(context.options.gpus or 1)))


def rate_to_train_at(context: kit.Context, title: str, configured: object) -> int:
    """For recordings: their own rate if it is on offer, the highest for any above that, and else the usual one."""
    if context.options.sample_rate not in (None, *RATES):
        raise kit.DatacheckError(
            "{title} trains at {rates} Hz. Give one of these with --sample-rate.", title=title, rates=words.some(RATES)
        )
    wishes = (context.options.sample_rate, configured, min(kit.commonest_rate(context) or USUAL.rate, max(RATES)))
    return next((rate for wish in wishes for rate in RATES if rate == wish), USUAL.rate)


def is_mute_folder(folder: Path) -> bool:
    """The silence that comes with the trainer lies in logs/, and is laid out as an experiment."""
    return folder.name.startswith("mute")


def plan_checkpoints(
    context: kit.Context,
    setup: kit.Setup,
    loaders: tuple[kit.CheckpointLoader, kit.CheckpointLoader],
    rate: int | None,
    usual: Path | None,
    *own: kit.Expectation,
) -> kit.CheckpointPlan:
    """The first of `loaders` resumes a run, and the second loads the file of --checkpoint, or else the `usual` one."""
    resuming, pretrained = loaders
    expects = (*generators.expect_generator(context, hops=_DECODERS, rate=rate), *own)
    earlier = generators.find_earlier_run(find.homes(context, setup), resuming, expects)
    return kit.CheckpointPlan(earlier, generators.start_from(context, usual, pretrained, expects))
