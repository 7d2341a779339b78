"""Whether the trainer is a fork of the one that is modelled, and what may then still be claimed."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.messages import Caveat, Message, as_message
from tts_datacheck.core.options import COPIES_FOLDER
from tts_datacheck.core.results import TRAIN, Finding, Origin, Scan
from tts_datacheck.formats.base import Context
from tts_datacheck.formats.delimited import FileList
from tts_datacheck.formats.dialect import are_transcripts
from tts_datacheck.rules import RULES, AnyRule, audio, checkpoints, config, features, findings_of, is_of, lists, text
from tts_datacheck.scanning.discover import is_checkout
from tts_datacheck.trainers import config_fit
from tts_datacheck.trainers.base import Fit, Setup, Trainer
from tts_datacheck.trainers.shared.caches import OPTIONAL_SUFFIXES

_FEWEST_ROWS, _SAMPLE_ROWS, _MOST = 3, 50, 0.6
_TRAINING_SCRIPT = re.compile(r"(?!.*split)(\w+_)?(train|trainer|finetune)(_\w+)?\.py")
_SIDECAR = re.compile(r"""["'](?:\.wav)?((?:\.\w+){1,2}\.(?:npy|pt))["']""")
_TRY_IT = "To be sure, run the fork's own loader over every row: `datacheck try -- YOUR TRAINING COMMAND`."
# Faults of the files themselves, whoever reads them.
_HOLD_FOR_ANY_TRAINER: tuple[AnyRule, ...] = (
    audio.missing_audio, audio.unreadable_audio, audio.non_finite_audio, audio.silent_audio, audio.truncated_audio,
    audio.lfs_pointer, config.config_syntax, lists.missing_list, lists.wrong_encoding, lists.blank_line,
    lists.byte_order_mark, lists.stray_characters, lists.plain_corpus, checkpoints.broken_checkpoint,
)  # fmt: skip
_SUBJECTS_THAT_FORKS_CHANGE = ("config", "features", "text", "speakers", "checkpoints")
# With the modelled trainer after all, these are the slips that made it look like a fork.
_LOOK_LIKE_A_FORK: tuple[AnyRule, ...] = (
    config.missing_key, config.misspelt_key, config.misplaced_key, lists.wrong_columns, features.missing_feature,
)  # fmt: skip


@dataclass(frozen=True)
class ForkSign:
    """One reason to suspect a fork. Some show that it has a loader of its own, and not only more settings."""

    reason: str
    own_loader: bool = False


def allow_for_a_fork(scan: Scan, trainer: Trainer, context: Context, setup: Setup) -> Scan:
    """`scan` says what the modelled trainer would do. On a fork, what rests on its ways is no error."""
    signs = list(_signs(scan, trainer, context, setup)) if trainer.upstream else []
    if not signs:
        return scan
    own_loader = any(sign.own_loader for sign in signs)
    findings, unjudged = [], []
    for finding in scan.findings:
        if not _is_in_doubt(finding, scan, own_loader):
            findings.append(finding)
        elif not own_loader or _is_worth_a_warning(finding, scan):
            findings.append(_as_doubt(finding, scan.title))
        else:
            unjudged.append(finding.rule)
    unknown = "The fork's own keys, columns, features and limits"
    if rules := ", ".join(dict.fromkeys(unjudged)):
        unknown = Message("The fork's own keys, columns, features and limits ({rules})", rules=rules)
    return replace(
        scan,
        findings=tuple(sorted(findings, key=Finding.rank)),
        not_checked=(unknown, *scan.not_checked),
        remarks=(*scan.remarks, Caveat.of(_TRY_IT)),
        fork_signs=tuple(sign.reason for sign in signs),
        certain=False,
    )


def _signs(scan: Scan, trainer: Trainer, context: Context, setup: Setup) -> Iterator[ForkSign]:
    in_checkout = is_checkout(trainer, context.root)
    signs = [*_in_config(trainer, context, setup, in_checkout), *_in_checkout(trainer, context, setup, in_checkout)]
    yield from signs
    rows = scan.rows.filter(pl.col("split") == TRAIN)
    if rows.height >= _FEWEST_ROWS and not context.source_format:
        yield from _files_for_text(rows, context.root)
        if signs or not in_checkout:
            if isinstance(list_format := setup.training.format, FileList):
                yield from _extra_columns(rows, list_format.layout.counts[-1])
            yield from _absent_features(rows, setup, scan.findings, context.out)


def _in_config(trainer: Trainer, context: Context, setup: Setup, in_checkout: bool) -> Iterator[ForkSign]:
    keys = setup.resolved.key_differences
    is_loose = context.config and config_fit(trainer, context.config) <= Fit.RELATIVE
    if keys.point_to_a_fork:
        if keys.absent:
            yield ForkSign(Message("the config lacks {keys}", keys=words.some(keys.absent, 3)), own_loader=True)
        if keys.unknown:
            yield ForkSign(
                Message(
                    "the config has {keys}, which {title} never reads",
                    keys=words.some(keys.unknown, 3),
                    title=trainer.title,
                )
            )
    elif is_loose and not (keys.absent or context.options.trainer or in_checkout):
        yield ForkSign(Message("the config is only loosely like {title}'s", title=trainer.title))


def _in_checkout(trainer: Trainer, context: Context, setup: Setup, in_checkout: bool) -> Iterator[ForkSign]:
    root = context.root
    if context.config is None and not context.options.trainer:
        return  # the trainer is only a guess from the data's form, and the scan says so
    if not trainer.programs:
        return  # an installed package, which users start from scripts of their own
    if not any(os.path.isfile(root / name) for name in trainer.programs):
        if script := next(_training_scripts(root), None):
            yield ForkSign(
                Message("the checkout has {script}, and no {program}", script=script, program=trainer.programs[0])
            )
    elif not in_checkout and all(os.path.isfile(root / name) for name in ("data_utils.py", "models.py")):
        yield ForkSign(
            Message("the checkout lacks {file}, which {title}'s has", file=trainer.detect.marks[0], title=trainer.title)
        )
    if setup.sampler and (loader := context.source("data_utils.py")):
        beside = (pl.select(item.beside(pl.lit("clip.wav"))).item() for item in setup.needs.features if item.beside)
        known = (*OPTIONAL_SUFFIXES, *beside)
        for suffix in dict.fromkeys(_SIDECAR.findall(loader.data.decode("latin-1"))):
            if not any(name.endswith(suffix) for name in known):
                yield ForkSign(
                    Message(
                        "the checkout's loader reads {suffix} files, which {title}'s does not",
                        suffix=suffix,
                        title=trainer.title,
                    )
                )


def _training_scripts(root: Path) -> Iterator[str]:
    """In a root that holds code, and not one that only has a checkout somewhere below it."""
    names = sorted(path.name for path in root.glob("*.py"))
    yield from filter(_TRAINING_SCRIPT.fullmatch, names)
    for pattern in ("*/train/train.py", "src/*/train.py") if names else ():
        yield from sorted(path.relative_to(root).as_posix() for path in root.glob(pattern))


def _files_for_text(rows: pl.DataFrame, root: Path) -> Iterator[ForkSign]:
    texts = rows["text"].drop_nulls().head(_SAMPLE_ROWS)
    if sum(os.path.isfile(root / cell.strip()) for cell in texts) > _MOST * len(texts):
        yield ForkSign("the rows name a file where the transcript belongs", own_loader=True)


def _extra_columns(rows: pl.DataFrame, most: int) -> Iterator[ForkSign]:
    """Too few columns, or a second transcript, are a list at the wrong stage more often than they are a fork."""
    wide = rows.select("raw", "field_count").filter(rows["form"] == "columns")
    alike = wide.filter(pl.col("field_count") == pl.col("field_count").mode().min())
    if alike.height > _MOST * rows.height:
        cells = zip(*(line.split("|") for line in alike["raw"].head(_SAMPLE_ROWS)), strict=False)
        filled = [column for column in cells if any(map(str.strip, column))]
        if len(filled) > most and sum(map(are_transcripts, filled)) < 2:
            yield ForkSign(Message("the rows have {count} columns", count=len(filled)), own_loader=True)


def _absent_features(rows: pl.DataFrame, setup: Setup, findings: Sequence[Finding], out: Path) -> Iterator[ForkSign]:
    """A repair's own copies lack their features for a plainer reason."""
    is_fatal = any(item.effect == "crash" for item in findings_of(findings, features.missing_feature))
    if is_fatal and not rows["audio"].str.contains_any([f"{out.as_posix()}/", f"/{COPIES_FOLDER}/"]).any():
        for feature in setup.needs.features:
            if feature.beside and (rows[f"{feature.name}_state"] == "missing").all():
                yield ForkSign(Message("no row has a {feature}", feature=as_message(feature.what)), own_loader=True)


def holds_for_any_trainer(finding: Finding) -> bool:
    return is_of(finding, *_HOLD_FOR_ANY_TRAINER)


def _is_in_doubt(finding: Finding, scan: Scan, own_loader: bool) -> bool:
    if is_of(finding, text.not_phonemes):
        return own_loader
    is_harmless = not (finding.is_fault or finding.edits)
    if is_harmless or holds_for_any_trainer(finding) or (finding.split == TRAIN and not scan.training.rows):
        return False
    assumed = {item.name for item in scan.settings if item.origin in (Origin.DEFAULT, Origin.CLIPS)}
    if is_of(finding, audio.wrong_rate):
        return "data.sampling_rate" in assumed
    if own_loader or is_of(finding, lists.wrong_columns):
        return True
    if is_of(finding, text.unknown_symbol):
        return "symbols" in assumed
    return RULES[finding.rule].subject in _SUBJECTS_THAT_FORKS_CHANGE


def _is_worth_a_warning(finding: Finding, scan: Scan) -> bool:
    """A fault in a few rows is probably real, as the others show the fork's way. One in most rows is that way."""
    listed = int((scan.rows["split"] == finding.split).sum()) if finding.split else 0
    return finding.hits.height < _MOST * listed or is_of(finding, *_LOOK_LIKE_A_FORK)


def _as_doubt(finding: Finding, title: str) -> Finding:
    """No error, and nothing for a repair to act on."""
    return replace(
        finding,
        effect="advice",
        severity="note" if finding.severity == "note" else "warning",
        raises=None,
        message=Message("If the fork is like {title} in this: {message}", title=title, message=finding.message),
        advice=Message(
            "On a fork, a repair leaves this alone. If you train with {title} itself, name its checkout with --root,"
            " and then this holds: {advice}",
            title=title,
            advice=finding.advice,
        ),
        edits=(),
        unreached=False,
        unconfirmed=True,
    )
