"""Fine-tuning XTTS. It converts any audio, and silently draws another row for each that it cannot use."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib import resources

import polars as pl

from tts_datacheck.core import languages
from tts_datacheck.core.messages import Message
from tts_datacheck.rules import audio, batches, lists, splits, text
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.coqui.dataset import HELD_OUT, SAMPLE, DatasetConfig, flag_edits
from tts_datacheck.trainers.coqui.xtts_tokens import LANGUAGES, XttsVocabulary
from tts_datacheck.trainers.kit import AT_START, Crash, Step, crashes, damages, drops, only
from tts_datacheck.trainers.shared import audio_steps
from tts_datacheck.trainers.shared.list_steps import MISREAD
from tts_datacheck.trainers.shared.tables import LACKS_TEXT, HeadedList, lift_if_most

_LONGEST, _DVAE, _SCRIPT = "model_args.max_wav_length", "model_args.dvae_checkpoint", "train_xtts.py"
_MODEL = "model_args.xtts_checkpoint"
_MOST_SAMPLES, _MOST_TOKENS = 603 * 1024, 402  # that the network has positions for
# Each rejection is one more nested call, of the thousand that Python allows.
_FEWEST_USABLE = 0.005
_REJECTS = "The trainer rejects them silently, and draws other rows instead."
_EMPTY_LOADER = Crash(
    "AssertionError",
    "The trainer stops with {exception} when it builds that loader.",
    says=r"len\(DataLoader\) returns 0",
)
_ALL_REJECTED = Crash(
    "RecursionError", kit.AT_FIRST_STEP, says="maximum recursion depth", inside="dataset.py:__getitem__"
)
_NO_DVAE = Crash("RuntimeError", AT_START, says=r"You need to specify config\.model_args\.dvae_checkpoint")
_NO_POSITION = Crash(
    "IndexError",
    "The trainer stops with {exception} when it loads such a row (on a GPU: a device-side assert).",
    "index out of range in self",
    "gpt.py:forward",
)
_NO_MODEL = Crash("FileNotFoundError", AT_START, says=r"\.pth'", inside=r"load_fsspec|gpt_trainer.py:__init__")
_CAUSES = "The usual causes are clips over 11.6 s, wrong paths, and a language that is not set. A scan says which."
OTHER_GATES = (
    kit.may_refuse(_NO_DVAE, _DVAE, "the path of the release's dvae.pth"),  # the script that a repair writes sets it
    kit.may_crash(batches.nothing_to_train, _ALL_REJECTED, "The trainer rejects every row", _CAUSES),
)


@dataclass(frozen=True, kw_only=True)
class _Settings:
    rate: int
    batch_size: int
    gpus: int
    most_samples: int
    most_tokens: int
    language: str


def setup(context: kit.Context) -> kit.Setup:
    reader = kit.SettingsReader(context, missing=None)
    dataset = DatasetConfig.read(reader, _EMPTY_LOADER)
    settings = _Settings(
        rate=reader.integer("audio.sample_rate", 22050),
        batch_size=reader.batch_size("batch_size", 32 if context.config else 3),
        gpus=reader.gpus(),
        most_samples=reader.integer(_LONGEST, 255995),
        most_tokens=reader.integer("model_args.max_text_length", 200),
        language=_language(reader, dataset),
    )
    vocabulary = XttsVocabulary.read(reader, settings.language.partition("-")[0])
    for key in (_DVAE, _MODEL):
        path = context.resolve(reader.text(key))
        is_absent = path is not None and "://" not in reader.text(key) and not os.path.exists(path)
        reader.refuse(_NO_MODEL, key, reader.text(key), "a file that exists", is_absent)

    def derive(rows: pl.DataFrame, prober: kit.Prober) -> pl.DataFrame:
        length = kit.length_of(kit.TEXT_AS_READ.str.strip_chars())
        return vocabulary.measure(rows.with_columns(text_length=length))

    key = f"{dataset.prefix}.language"
    return kit.Setup(
        splits=dataset.splits(lambda: _route(dataset, settings, vocabulary)),
        derive=derive,
        needs=kit.Needs(
            resamples_to=settings.rate,
            voices=kit.Voices.FROM_CLIP,
            symbols=vocabulary.symbols.for_repair,
            one_language=kit.OneLanguage(key, LANGUAGES, reader.text(key)),
            validation=dataset.needs_validation,
        ),
        launch=_launch(reader, dataset, settings),
        resolved=reader.finish(),
        vocabulary_size=vocabulary.size,
    )


def _language(reader: kit.SettingsReader, dataset: DatasetConfig) -> str:
    """Empty if nothing describes the dataset, and its language is not plain or is not one of XTTS's."""
    key = f"{dataset.prefix}.language"
    language = reader.text(key)
    if language.partition("-")[0] in LANGUAGES:
        return language
    right = languages.among(language or dataset.language or "", LANGUAGES)
    if not language and dataset.is_assumed:
        reader.note(key, right, "--language" if reader.context.options.language else "the rows")
        return right or ""
    reader.refuse(
        _ALL_REJECTED, key, language, Message("one of {languages}", languages=", ".join(LANGUAGES)), True, right
    )
    return language


def _route(dataset: DatasetConfig, settings: _Settings, vocabulary: XttsVocabulary) -> Iterator[Step]:
    yield from dataset.table.skipping_steps(MISREAD, _REJECTS)
    for check in (audio.missing_audio(), audio.unreadable_audio(), audio.decoding_fails()):
        yield drops(check, _REJECTS)
    yield from _length_steps(settings)
    yield drops(only(pl.col("text").str.strip_chars() == "", text.empty_text()), _REJECTS)
    yield drops(only(pl.col("text_length") == 0, lists.too_few_columns(dataset.table.shape)), _REJECTS)
    yield from vocabulary.steps(settings.most_tokens, _REJECTS)
    is_open = dataset.is_assumed and not settings.language and not dataset.language
    if is_open:
        yield kit.unchecked("The characters and tokens, as the language is not known: name it with --language")
    no_evaluation = replace(splits.empty_validation(advice=_CAUSES), general="The trainer rejects every evaluation row")
    yield dataset.evaluation_step(no_evaluation)
    if settings.language.partition("-")[0] not in LANGUAGES and not is_open:
        named = settings.language or (dataset.language if dataset.is_assumed else "")
        check = replace(text.unknown_language(LANGUAGES), where=kit.USED, detail=pl.lit(f'"{named}"'))
        yield drops(replace(check, advice=Message("Set {prefix}.language.", prefix=dataset.prefix)), _REJECTS)
    else:
        usable, drawn = (kit.USED & ~HELD_OUT).sum(), (SAMPLE & ~HELD_OUT).sum()
        is_hopeless = (usable < _FEWEST_USABLE * drawn) & (dataset.count == 1)
        check = batches.nothing_to_train("The trainer rejects all rows, or nearly all", "Cure those.", is_hopeless)
        yield crashes(check, _ALL_REJECTED)
    if isinstance(dataset.table, HeadedList):
        check = only(LACKS_TEXT, lists.wrong_columns(dataset.table.shape))
        yield damages(check, 'The trainer learns them as the word "None".')
    yield dataset.table.column_gate()
    yield crashes(only(kit.USED, text.too_many_tokens(_MOST_TOKENS)), _NO_POSITION)
    yield from audio_steps.decoder_steps(audio_steps.UNOPENED)
    yield damages(audio.non_finite_audio(), "The trainer learns from NaN, with no error.")
    yield from audio_steps.spoken_text_steps()
    yield dataset.batches(SAMPLE, lambda rows: kit.ceil_div(kit.ceil_div(rows, settings.gpus), settings.batch_size))


def _length_steps(settings: _Settings) -> Iterator[Step]:
    samples = pl.coalesce(kit.resampled(settings.rate), pl.when(pl.col("container") == "WAV").then(0))
    seconds = pl.col("seconds")
    check = batches.under_seconds(seconds, 0.5)
    yield drops(replace(check, where=2 * samples < settings.rate), _REJECTS)

    def lift(rows: pl.DataFrame) -> kit.Edit | None:
        longest = rows.select(samples.filter(samples <= _MOST_SAMPLES).max()).item()
        return kit.Edit.of(_LONGEST, longest) if longest else None

    check = batches.over_seconds(seconds, settings.most_samples / settings.rate)
    yield lift_if_most(drops(replace(check, where=samples > settings.most_samples), _REJECTS), lift)
    check = batches.over_seconds(seconds, _MOST_SAMPLES / settings.rate)
    yield crashes(replace(check, where=kit.USED & (samples > _MOST_SAMPLES)), _NO_POSITION)


def _launch(reader: kit.SettingsReader, dataset: DatasetConfig, settings: _Settings) -> kit.Launch:
    """Coqui has no command that trains XTTS from a config, so a repair writes the few lines that do."""
    new_config = {
        "model": "xtts",
        "batch_size": settings.batch_size,
        "eval_batch_size": settings.batch_size,
        f"{dataset.prefix}.language": settings.language,
        # As version 2 was trained.
        "model_args.gpt_num_audio_tokens": 1026,
        "model_args.gpt_start_audio_token": 1024,
        "model_args.gpt_stop_audio_token": 1025,
        "model_args.gpt_use_masking_gt_prompt_approach": True,
        "model_args.gpt_use_perceiver_resampler": True,
        "optimizer": "AdamW",
        "optimizer_params": {"betas": [0.9, 0.96], "eps": 1e-8, "weight_decay": 0.01},
        "epochs": 10,
    }
    script = (resources.files(__package__) / f"{_SCRIPT}.txt").read_text(encoding="utf-8")
    launch = dataset.launch(("python", f"{{out}}/{_SCRIPT}", "{config}"), new_config, *flag_edits(reader))
    reminder = "The training command downloads XTTS v2, about 2 GB, which Coqui licenses for non-commercial use only."
    return replace(
        launch, checkpoint_key=_MODEL, files={_SCRIPT: script}, reminders=() if reader.text(_DVAE) else (reminder,)
    )
