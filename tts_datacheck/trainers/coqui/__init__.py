"""Coqui TTS. Its settings are in a script or a config, and a repair writes them as a config."""

import os
from collections.abc import Callable
from pathlib import Path

from tts_datacheck.trainers import kit
from tts_datacheck.trainers.coqui import characters, checkpoint, dataset, formatters, releases, vits, xtts
from tts_datacheck.trainers.shared import tables

_UPSTREAM, _COMMIT = "idiap/coqui-ai-TTS", "7cde79ec"
_DATA_KEYS = ("datasets.0.meta_file_train", "datasets.0.path")


def _is_config_of(model: str, *own_keys: str) -> Callable[[kit.Config], kit.Fit]:
    """Settings from a script name no model."""

    def fit(config: kit.Config) -> kit.Fit:
        named = config.get("model")
        is_own = named.lower() == model if isinstance(named, str) else any(map(config.has, own_keys))
        return kit.Fit.CERTAIN.when(is_own and isinstance(config.get("datasets", []), list))

    return fit


def _own_list(context: kit.Context) -> kit.Fit:
    """A table is Coqui's if a formatter is named for it, or if it is plainly meant for one."""
    if (source := tables.table_of(context)) is None:
        return kit.Fit.NO
    formatter = str(context.given("datasets.0.formatter") or "").lower()
    if formatter == "coqui" or tables.has_header(source):
        is_named = source.path.name == Path(str(context.given(_DATA_KEYS[0], source.path.name))).name
        return kit.Fit.LIKELY.when(is_named or tables.has_header(source))
    has_names = source.dialect.separator == "|" and not source.dialect.header
    return kit.Fit.LIKELY.when(formatter or (has_names and os.path.isdir(source.path.parent / "wavs")))


def _is_demo_output(folder: Path) -> bool:
    return all(os.path.isfile(folder / name) for name in dataset.DEMO_LISTS)


def _own_xtts_list(context: kit.Context) -> kit.Fit:
    fit, target = _own_list(context), context.target
    is_demo = fit and target and target.name == dataset.DEMO_LISTS[0] and _is_demo_output(target.parent)
    return kit.Fit.CERTAIN if is_demo and target and tables.has_header(context.lines(target)) else fit


def _evident_settings(context: kit.Context) -> dict[str, object]:
    return {"datasets.0.formatter": formatters.likeliest(context, context.target)}


def _repairs_config(target: Path) -> Path | None:
    return target.parent / "config.json" if os.path.isfile(target.parent / "fix.json") else None


COQUI_VITS = kit.Trainer(
    name="coqui-vits",
    installed_programs=("TTS/bin/train_tts.py",),
    title="Coqui VITS",
    upstream=_UPSTREAM,
    commit=_COMMIT,
    releases=releases.RELEASES,
    starts_anywhere=True,
    setup=vits.setup,
    keys_file=Path(__file__).with_name("coqui-vits.keys.json"),
    checkpoints=checkpoint.vits,
    errors_file=Path(__file__).with_name("errors.toml"),
    other_gates=(*vits.OTHER_GATES, *characters.OTHER_GATES, *formatters.OTHER_GATES),
    amount=kit.Amount(
        "The trainer's guide speaks of a couple of hours for fine-tuning",
        minutes=120,
        start="Coqui's guide recommends fine-tuning one of its own models, which `tts --list_models` lists, such as"
        " tts_models/en/ljspeech/vits.",
    ),
    detect=kit.Detect(
        config=_is_config_of("vits", "phoneme_cache_path", "text_cleaner", "max_audio_len"),
        own_corpus=_own_list,
        evident_settings=_evident_settings,
        marks=("TTS/tts/models/vits.py",),
        traces=r"TTS/(tts/(datasets|models/vits|utils)|bin/train_tts)",
        code=(r"formatters\.py:\w+", "load_tts_samples", "preprocess_samples"),
        data_keys=_DATA_KEYS,
        base_key=_DATA_KEYS[1],
        own_config=_repairs_config,
    ),
    example_flag="datasets.0.formatter=ljspeech",
)
COQUI_XTTS = kit.Trainer(
    name="coqui-xtts",
    installed_programs=("TTS/demos/xtts_ft_demo/utils/gpt_train.py",),
    title="Coqui XTTS",
    upstream=_UPSTREAM,
    commit=_COMMIT,
    releases=releases.RELEASES,
    starts_anywhere=True,
    setup=xtts.setup,
    keys_file=Path(__file__).with_name("coqui-xtts.keys.json"),
    checkpoints=checkpoint.xtts,
    errors_file=Path(__file__).with_name("errors.toml"),
    other_gates=(*xtts.OTHER_GATES, *formatters.OTHER_GATES),
    amount=kit.Amount("The trainer's fine-tuning demo asks for at least 2 minutes", minutes=2),
    clip_lengths=kit.Lengths(limit=11.0),  # its demo skips longer ones
    detect=kit.Detect(
        config=_is_config_of("xtts", "model_args.tokenizer_file", "model_args.max_wav_length"),
        data=lambda target, sample: kit.Fit.CERTAIN.when(_is_demo_output(target)),
        own_corpus=_own_xtts_list,
        marks=("TTS/tts/layers/xtts",),
        traces=r"TTS/(tts/(datasets|layers/xtts)|demos/xtts)|gpt_train|xtts",
        code=(r"formatters\.py:\w+", "load_tts_samples", r"gpt_trainer\.py:\w+"),
        data_keys=_DATA_KEYS,
        base_key=_DATA_KEYS[1],
        own_config=_repairs_config,
    ),
    aliases=("xtts", "xtts-v2"),
    example_flag="datasets.0.language=en",
)
