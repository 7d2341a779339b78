"""`load_tts_samples`, which all of Coqui's models share: a formatter, and the rows that are held out."""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message
from tts_datacheck.language import spoken
from tts_datacheck.rules import batches, config, lists, splits
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.coqui import formatters, names, releases
from tts_datacheck.trainers.kit import AT_START, Crash, Step, crashes
from tts_datacheck.trainers.shared.list_steps import delimited_split
from tts_datacheck.trainers.shared.tables import HeadedList, PickedColumns

DEMO_LISTS = ("metadata_train.csv", "metadata_eval.csv")
SAMPLE, HELD_OUT = pl.col("is_sample"), pl.col("held_out")  # of the formatter; for evaluation
RESTORE = "restore_path"  # an argument of the trainer, and no key of its config
_SHARE = "eval_split_size"
_NO_SAMPLES = Crash("AssertionError", AT_START, says="No training samples found")
_NONE_TO_HOLD_OUT = Crash("AssertionError", AT_START, says="You do not have enough samples for the evaluation set")
_NO_FORMATTER = Crash("ValueError", AT_START, says="formatter not found. If it is a custom")
_OTHER_DRIVE = Crash("ValueError", AT_START, says="path is on mount", inside="add_extra_keys")
_OUTSIDE = Crash("ValueError", AT_START, says="is not in the subpath of", inside="add_extra_keys")


@dataclass(frozen=True)
class DatasetConfig:
    """One item of the config's `datasets`."""

    context: kit.Context
    prefix: str
    formatter: str
    table: PickedColumns
    training: Path
    validation: Path | None
    count: int  # of all datasets
    share: float
    most_held_out: int
    ignored_speakers: tuple[str, ...]
    evaluates: bool
    is_assumed: bool  # nothing describes the dataset but its own files
    empty_loader: Crash  # what the model raises for a loader without rows

    @classmethod
    def read(cls, reader: kit.SettingsReader, empty_loader: Crash) -> "DatasetConfig":
        context = reader.context
        listed = context.given("datasets")
        count = max(len(listed), 1) if isinstance(listed, list) else 1
        prefixes = [f"datasets.{index}" for index in range(count)]
        prefix = next((item for item in prefixes if _is_target(context, item)), prefixes[0])
        base, training = _training_list(reader, prefix)
        is_assumed = not (context.config or context.given(f"{prefix}.formatter"))
        name = _formatter(reader, f"{prefix}.formatter", training)
        validation = reader.text(f"{prefix}.meta_file_val")
        if is_assumed and not validation and training.name == DEMO_LISTS[0] and (base / DEMO_LISTS[1]).is_file():
            validation = DEMO_LISTS[1]
        ignored = reader.peek(f"{prefix}.ignored_speakers")
        most = reader.peek("eval_split_max_size")
        return cls(
            context=context,
            prefix=prefix,
            formatter=name,
            table=formatters.build_format(name, base, _starts_of_paths(context, prefix, base)),
            training=training,
            validation=context.options.val or _below(context, base, validation),
            count=count,
            share=reader.number(_SHARE, 0.01, least=0),
            most_held_out=most // count if type(most) is int and most > 0 else 0,
            ignored_speakers=tuple(map(str, ignored)) if isinstance(ignored, list) else (),
            evaluates=reader.boolean("run_eval", True),
            is_assumed=is_assumed,
            empty_loader=empty_loader,
        )

    @property
    def needs_validation(self) -> kit.Validation | None:
        return kit.Validation(1, 10) if self.validation else None

    @property
    def language(self) -> str | None:
        """The set's own, for a setting that the user left out."""
        return spoken.of_list(self.context, self.training)

    def splits(self, route: Callable[[], Iterable[Step]]) -> tuple[kit.Split, ...]:
        """`route` is the model's loader. It starts with the columns `SAMPLE` and `HELD_OUT`."""
        parts = ((kit.TRAIN, self.training, "meta_file_train"), (kit.VALIDATION, self.validation, "meta_file_val"))
        return tuple(
            delimited_split(
                self.context, self.table, name, path, f"{self.prefix}.{key}", (*self._steps(name), *route()), output
            )
            for (name, path, key), output in zip(parts, self._outputs(), strict=True)
            if path
        )

    def _outputs(self) -> tuple[str, str]:
        """The lists keep their names where they can, so that a script needs only the new folder."""
        training = "metadata.csv" if self.context.source_format else self.training.name
        validation = self.validation.name if self.validation else ""
        if kit.format_of_split(self.context, kit.VALIDATION, self.validation):
            validation = training
        return training, f"eval_{training}" if validation.lower() == training.lower() else validation

    def _steps(self, split: str) -> Iterator[Step]:
        yield from formatters.steps(self.table)
        drive = self.table.base.drive.lower().replace("\\", "/")
        elsewhere = (~pl.col("audio").str.to_lowercase().str.starts_with(drive)).any() if drive else False
        advice = "Keep the lists, the clips and --out on one drive."
        yield crashes(
            batches.nothing_to_train("Clips are on another drive than their list", advice, elsewhere), _OTHER_DRIVE
        )
        summary = Message("Clips are named by whole paths, which do not start with {prefix}.path", prefix=self.prefix)
        outside = replace(lists.path_form(summary), advice="`datacheck fix` names them from that folder.")
        yield crashes(kit.only(kit.USED & formatters.IS_OUTSIDE, outside), _OUTSIDE)
        if releases.is_original(self.context) and isinstance(self.table, HeadedList):
            is_odd = pl.col("raw").str.contains(r'(^|\|)"') | (pl.col("text").str.strip_chars().fill_null("") == "")
            yield kit.unchecked("Quoted and empty cells, which this release reads with pandas", is_odd)
        none_held_out = Message("{key} holds out no row", key=_SHARE)
        declared = kit.may_crash(config.inconsistent_keys, _NONE_TO_HOLD_OUT, none_held_out, keys=(_SHARE,))
        yield kit.Computed(self._sort_samples, [declared])
        advice = Message(
            "Check {prefix}.path and {prefix}.formatter, and whether the names need the ending .wav.",
            prefix=self.prefix,
        )
        nothing = batches.nothing_to_train("The formatter finds no row with a clip", advice, ~SAMPLE.any())
        yield crashes(kit.only(split == kit.TRAIN, nothing), _NO_SAMPLES)
        if self.count > 1:
            what = Message(
                "The datasets other than {prefix}, and so the steps: scan each list by its name", prefix=self.prefix
            )
            yield kit.unchecked(what)

    def _sort_samples(self, state: kit.Walk) -> None:
        speaker = pl.col("speaker") if isinstance(self.table, HeadedList) else pl.lit(None, pl.String)
        state.stop(speaker.is_in(self.ignored_speakers), "unused")
        state.rows = state.rows.with_columns(is_sample=kit.USED, held_out=state.split == kit.VALIDATION)
        if state.split == kit.VALIDATION:
            return
        samples = state.rows.with_columns(speaker=speaker).filter(SAMPLE)
        if samples.height and not self.validation:
            state.rows = state.rows.with_columns(held_out=pl.col("row").is_in(self._hold_out(state, samples)))

    def _hold_out(self, state: kit.Walk, samples: pl.DataFrame) -> list[int]:
        rows, speakers = samples.height, samples["speaker"].n_unique()
        size = int(self.share) if self.share > 1 else min(int(rows * self.share), self.most_held_out or rows)
        if 0 < size <= rows - speakers:
            return samples["row"].gather(_draw(samples["speaker"].to_list(), size)).to_list()
        share = max(math.ceil(100.5 / rows), 10 if rows - speakers > rows // 10 else 1) / 100
        edits = (kit.Edit.of(_SHARE, share),) if rows > speakers else ()
        key, amount = _SHARE, words.count(size, "row") if size else Message("none")
        advice = (
            Message("Set {key} to {share}, as `datacheck fix` does.", key=key, share=share) if edits else "Add clips."
        )
        summary = Message(
            "{key} is {share}, which holds out {amount} of {rows:,} for evaluation",
            share=self.share,
            key=key,
            amount=amount,
            rows=rows,
        )
        check = config.inconsistent_keys(summary, advice, True, *edits, keys=(key,))
        if size and speakers > 1:
            state.meet(kit.Gate(check, "crash", "The trainer spares each speaker's last row, and searches for ever."))
        else:
            state.meet(crashes(check, self.empty_loader if size else _NONE_TO_HOLD_OUT))
        return []

    def evaluation_step(self, declared: kit.Check) -> Step:
        """It follows the loader's filters. `declared` has the model's own words for `explain`."""
        return kit.Computed(self._check_evaluation, [crashes(declared, self.empty_loader)])

    def _check_evaluation(self, state: kit.Walk) -> None:
        has_some, is_left = state.rows.select(HELD_OUT.any(), (HELD_OUT & kit.USED).any().alias("left")).row(0)
        if not self.evaluates or self.count > 1 or is_left or not (has_some or state.split == kit.VALIDATION):
            return
        check = replace(splits.empty_validation(), where=True)
        if state.split == kit.TRAIN:
            lines = words.some(state.rows.filter(HELD_OUT)["line"])
            summary = Message("None of the rows that are held out for evaluation is usable (line {lines})", lines=lines)
            check = replace(check, summary=summary, advice="Cure those rows, as `datacheck fix` does.")
        state.meet(crashes(check, self.empty_loader))

    def batches(self, counted: pl.Expr, steps: Callable[[int], int]) -> Step:
        """`steps` is given the number of training rows that are `counted`."""

        def step(state: kit.Walk) -> None:
            if state.split == kit.TRAIN:
                state.stop(HELD_OUT, "unused")
                rows = state.rows.select((counted & ~HELD_OUT).sum()).item()
                state.batching = kit.Batching(steps(rows), starts=steps(rows) > 0) if self.count == 1 else None

        return step

    def launch(self, command: Iterable[str], new_config: Mapping[str, object], *edits: kit.Edit) -> kit.Launch:
        def place_lists(rows: pl.DataFrame) -> tuple[kit.Edit, ...]:
            context = self.context
            home = self.table.for_lists_in(context, rows, context.out).base
            folder = names.reach(context, context.out, home)
            path = names.reach(context, home, context.root) if context.knows_root else home.as_posix()
            values = {"formatter": self.formatter, "path": path}
            for key, name in zip(("meta_file_train", "meta_file_val"), self._outputs(), strict=True):
                values |= {key: f"{folder}/{name}".removeprefix("./")} if name else {}
            return tuple(kit.Edit.of(f"{self.prefix}.{key}", value) for key, value in values.items())

        given = {} if self.context.destination else self.context.options.settings  # the written config has them
        flags = (
            part
            for key, value in given.items()
            if key != RESTORE
            for part in (f"--coqpit.{key}", kit.setting_text(value))
        )
        return kit.Launch(
            (*command, *flags),
            config_edits=lambda out: edits,
            edits_for_rows=place_lists,
            new_config={**new_config, "output_path": "runs"},
        )


def flag_edits(reader: kit.SettingsReader) -> Iterator[kit.Edit]:
    return (kit.Edit.of(key, value) for key, value in reader.from_flags().items())


def _starts_of_paths(context: kit.Context, prefix: str, base: Path) -> tuple[str, ...]:
    """A script's path is taken to be a whole one. No whole path starts with one that is not."""
    if not releases.wants_clips_inside(context):
        return ("",)
    given = str(context.given(f"{prefix}.path", base))
    return (f"{base.as_posix().rstrip('/')}/",) if os.path.isabs(given) else ()


def _below(context: kit.Context, base: Path, name: object) -> Path | None:
    return replace(context, root=base).resolve(name)


def _is_target(context: kit.Context, prefix: str) -> bool:
    base = context.resolve(context.given(f"{prefix}.path")) or context.root
    path = _below(context, base, context.given(f"{prefix}.meta_file_train"))
    return bool(path and context.target) and os.path.realpath(path or "") == os.path.realpath(context.target or "")


def _training_list(reader: kit.SettingsReader, prefix: str) -> tuple[Path, Path]:
    """The dataset's path, and its list."""
    context, key = reader.context, f"{prefix}.meta_file_train"
    base, name, target = context.resolve(reader.text(f"{prefix}.path")), reader.text(key), context.target
    base = base and names.tidied(base)
    if base and not os.path.isdir(base) and not context.source_format and (home := _moved_to(context, name)):
        reader.refuse(
            kit.NO_FILE, f"{prefix}.path", reader.text(f"{prefix}.path"), "a folder", right=context.named(home)
        )
        return home, _below(context, home, name) or home
    if target and (context.source_format or not target.is_dir()):
        if name and not (
            context.source_format or _is_target(context, prefix) or (base is None and name == target.name)
        ):
            reader.compare_list(key, name, target)
        return base or kit.folder_at(target), target
    base = base or target or context.root
    usual = DEMO_LISTS[0] if (base / DEMO_LISTS[0]).is_file() else "metadata.csv"
    return base, _below(context, base, name) or base / usual


def _moved_to(context: kit.Context, name: str) -> Path | None:
    """Where the dataset's list now lies: with the target, or else beside the config."""
    near = context.target or (context.config.path if context.config else None)
    home = near and kit.folder_at(near)
    is_there = home and name and (home / name).is_file() and context.target in (None, home, home / name)
    return home if is_there else None


def _formatter(reader: kit.SettingsReader, key: str, path: Path) -> str:
    name = reader.text(key).lower()
    if name in formatters.NAMES:
        return name
    if name:
        raise kit.DatacheckError(
            "{key} is {name}, but datacheck models only {names}. To check the list with one of those, name it with"
            " --set.",
            key=key,
            name=words.shortened(name),
            names=", ".join(formatters.NAMES),
        )
    name = formatters.likeliest(reader.context, path)
    reader.note(key, name, kit.Origin.COLUMNS)
    reader.refuse(_NO_FORMATTER, key, "", "the name of a formatter", bool(reader.config), name)
    return name


def _draw(speakers: list[str | None], size: int) -> list[int]:
    """The places that `split_dataset` picks. With several speakers, it spares each one's last row."""
    import numpy as np

    generator = np.random.RandomState(0)
    order, left = generator.permutation(len(speakers)).tolist(), Counter(speakers)
    if len(left) == 1:
        return list(order[:size])
    drawn: list[int] = []
    while len(drawn) < size:
        place = generator.randint(0, len(order))
        if left[speakers[order[place]]] > 1:
            left[speakers[order[place]]] -= 1
            drawn.append(order.pop(place))
    return drawn
