"""Where F5-TTS keeps a set, `data/<name>_<tokenizer>`, and the commands that prepare it and train on it."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message
from tts_datacheck.rules import config
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.checkpoints import find, runs
from tts_datacheck.trainers.f5.prepared import Staleness, is_prepared
from tts_datacheck.trainers.f5.releases import SCRIPTS, prepares_a_folder
from tts_datacheck.trainers.f5.training import key_of
from tts_datacheck.trainers.f5.vocabulary import PUBLISHED_FILE, PUBLISHED_TOKENS, Vocabulary
from tts_datacheck.trainers.kit import AT_START, Crash, Step, crashes, warns

FOLDER_NAME = re.compile(r"(.+)_(pinyin|char|custom)")
_TOKENIZERS = ("pinyin", "char", "custom")
_SWITCHES = ("finetune", "log_samples", "bnb_optimizer")
_NO_VOCABULARY = Crash("ValueError", AT_START, says="Custom tokenizer selected, but no tokenizer_path")
_ABSENT_VOCABULARY = Crash("FileNotFoundError", AT_START, says="No such file", inside="get_tokenizer")
_OTHER_SIZE = Crash("RuntimeError", AT_START, says=r"size mismatch for \S*text_embed")
_FROM_NOTHING = "This trains from random weights. To fine-tune, name a model with --checkpoint."
_PRESS = "Press Prepare on the Gradio page, as training never reads the list."


@dataclass(frozen=True)
class F5Project:
    reader: kit.SettingsReader
    name: str
    tokenizer: str
    folder: Path
    is_home: bool  # the target is that folder or lies in it, and no setting names it
    vocabulary: Vocabulary

    @classmethod
    def read(cls, reader: kit.SettingsReader) -> "F5Project":
        context, target = reader.context, reader.context.target
        home = target and kit.folder_at(target)
        parts = FOLDER_NAME.fullmatch(home.name) if home else None
        name = reader.text(key_of(reader, "dataset_name"))
        key = key_of(reader, "tokenizer")
        tokenizer = reader.text(key, parts[2] if parts else "pinyin")
        raises = Crash("SystemExit", AT_START, says="--tokenizer: invalid choice")
        reader.refuse(raises, key, tokenizer, "pinyin, char or custom", tokenizer not in _TOKENIZERS)
        is_home = bool(home and (parts or is_prepared(home)) and name in ("", parts[1] if parts else ""))
        name = name or (parts[1] if parts else _find_unused_name(context.root, runs.name(context, "voice")))
        folder = home if home and is_home else context.root / "data" / f"{name}_{tokenizer}"
        return cls(reader, name, tokenizer, folder, is_home, _vocabulary(reader, tokenizer, folder))

    def gates(self) -> Iterator[Step]:
        yield from self.vocabulary.gates
        context, run = self.reader.context, self.reader.context.root / "ckpts" / self.name
        has_run = not self.reader.config and any(run.glob("model_*.pt"))
        summary = Message("{folder} holds an earlier run", folder=words.shown(run))
        check = config.inconsistent_keys(summary, "To start afresh, choose another dataset_name.", has_run)
        yield warns(check, "The trainer resumes it whatever checkpoint is named, and trains nothing if it is finished.")
        loads_published = context.given("finetune") and not (context.given("pretrain") or any(run.glob("*.pt")))
        summary = Message(
            "The vocabulary has {size:,} tokens, and the published model {published:,}",
            size=self.vocabulary.size,
            published=PUBLISHED_TOKENS,
        )
        advice = "Prepare without --pretrain, or extend the vocabulary on the Gradio page, which grows the model too."
        is_other = bool(loads_published) and self.vocabulary.size != PUBLISHED_TOKENS
        yield crashes(config.inconsistent_keys(summary, advice, is_other), _OTHER_SIZE)

    def staleness(self, on_page: bool) -> Staleness:
        """A new name also keeps the trainer from resuming a run on the old rows."""
        if on_page:
            return Staleness(self.folder, (), _PRESS)
        values = {"dataset_name": _find_unused_name(self.reader.context.root, self.name)}
        if self.vocabulary.path and not self.vocabulary.is_published:  # the preparation would replace it
            values |= {"tokenizer": "custom", "tokenizer_path": self.vocabulary.path.as_posix()}
        edits = tuple(kit.Edit.of(key_of(self.reader, option), value) for option, value in values.items())
        advice = "Prepare the list again. `datacheck fix` gives the commands for that, under a new name."
        return Staleness(self.folder, edits, advice)

    def describe_cache(self) -> kit.CacheFolder:
        key, renewal = key_of(self.reader, "dataset_name"), self.staleness(on_page=False).renewal
        return kit.CacheFolder(key=key, name=self.name, exists=is_prepared(self.folder), renewal=renewal)

    def launch(self, on_page: bool) -> kit.Launch:
        context = self.reader.context.beside(SCRIPTS)
        if on_page:
            reminder = "The page reads only its project's metadata.csv: add --apply, or copy this list there."
            return kit.Launch(self._command() if self.is_home else (), (_PRESS,), (reminder,))
        listed = context.once_written(context.target or self.folder / "metadata.csv", "metadata.csv")
        source = listed.parent if prepares_a_folder(context) else listed
        paths = (context.named(source), words.relative(self.folder, context.root))
        preparing: tuple[str, ...] = ("python", f"{SCRIPTS}/datasets/prepare_csv_wavs.py", *paths)
        is_at_hand = self.is_home or self.reader.context.knows_root  # on another machine, nothing is prepared yet
        steps = [] if is_prepared(self.folder) and is_at_hand else [preparing]
        if self.reader.config and (start := find.named(context)):
            steps.append(runs.copying(context.named(start), f"{self._run_folder}/pretrained_{start.name}"))
        reminders = () if self.reader.config or self._can_finetune else (_FROM_NOTHING,)
        return kit.Launch(self._command(), reminders, steps=tuple(steps))

    @property
    def _run_folder(self) -> str:
        """For train.py, which starts from a pretrained model only if that folder holds no run."""
        root = self.reader.context.root
        return f"ckpts/{kit.unused_name(self.name, lambda name: [root / 'ckpts' / name])}"

    @property
    def _can_finetune(self) -> bool:
        context = self.reader.context
        return self.vocabulary.is_published or bool(context.given("pretrain") or context.options.checkpoint)

    def _command(self) -> tuple[str, ...]:
        context, gpus = self.reader.context.beside(SCRIPTS), self.reader.context.options.gpus
        start = ("accelerate", "launch", *(("--num_processes", str(gpus)) if gpus and gpus > 1 else ()))
        values = dict(context.options.settings)
        values |= self.reader.from_flags()
        if saved := self.reader.config:
            values |= {"ckpts.save_dir": self._run_folder} if context.options.checkpoint else {}
            where = ("--config-path", saved.path.parent.as_posix(), "--config-name", saved.path.name)
            return (*start, f"{SCRIPTS}/train.py", *where, *(f"++{k}={kit.setting_text(v)}" for k, v in values.items()))
        if checkpoint := find.named(context):
            values |= {"finetune": True, "pretrain": context.named(checkpoint)}
        usual = {"dataset_name": self.name, "tokenizer": self.tokenizer, "finetune": self._can_finetune}
        flags = (part for key, value in (usual | values).items() for part in _flag(key, value))
        return (*start, f"{SCRIPTS}/finetune_cli.py", *flags)


def _flag(key: str, value: object) -> tuple[str, ...]:
    if value is None or (key in _SWITCHES and not value):
        return ()
    return (f"--{key}",) if key in _SWITCHES else (f"--{key}", kit.setting_text(value))


def _find_unused_name(root: Path, name: str) -> str:
    def folders(item: str) -> tuple[Path, ...]:
        return (root / "ckpts" / item, *(root / f"data/{item}_{tokenizer}" for tokenizer in _TOKENIZERS))

    return kit.unused_name(re.sub(r"-\d{1,3}$", "", name), folders)


def _vocabulary(reader: kit.SettingsReader, tokenizer: str, folder: Path) -> Vocabulary:
    context, key = reader.context, key_of(reader, "tokenizer_path")
    named = context.resolve(reader.text(key))
    path = next(filter(os.path.isfile, (folder / "vocab.txt", context.root / PUBLISHED_FILE)), None)
    is_custom, must = tokenizer == "custom", "the path of a vocab.txt"
    right = words.relative(path, context.root) if path else None
    reader.refuse(_NO_VOCABULARY, key, reader.text(key), must, is_custom and not named, right)
    reader.refuse(
        _ABSENT_VOCABULARY, key, reader.text(key), must, is_custom and bool(named and not os.path.isfile(named))
    )
    vocabulary = Vocabulary.read(context, named if is_custom and named else path, needs_space_first=not is_custom)
    origin = words.shown(vocabulary.path) if vocabulary.path else kit.Origin.DEFAULT
    reader.note("symbols", words.count(vocabulary.size, "token"), origin)
    return vocabulary
