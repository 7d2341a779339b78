"""How sure a scan may be of its verdict."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from tts_datacheck.config.keys import nearly
from tts_datacheck.core import words
from tts_datacheck.core.messages import Message
from tts_datacheck.core.results import Scan
from tts_datacheck.route.walk import Walk
from tts_datacheck.scanning.discover import Found
from tts_datacheck.scanning.forks import allow_for_a_fork
from tts_datacheck.trainers.base import Setup


def with_certainty(scan: Scan, found: Found, setup: Setup, walks: Sequence[Walk]) -> Scan:
    trainer, context = found.trainer, found.context
    has_gaps = context.files.unparsed or any(state.gaps or state.not_checked or state.unchecked_rows for state in walks)
    shown = {item.rule for item in scan.findings}
    hides_faults = any(item.effect != "advice" and item.rule not in shown for state in walks for item in state.findings)
    unused = {key: _meant_by(key, setup) for key in context.options.settings if _is_unused(key, found, setup)}
    certain = context.is_configured and not (scan.before_training or has_gaps or hides_faults or any(unused.values()))
    remarks = (*scan.remarks, *_about_unused(unused), *_about_rate(found, setup))
    if scan.version and not scan.version.is_compared:
        unknown = Message(
            "What is different in {title} {version}, which was not compared with the versions that datacheck knows",
            title=trainer.title,
            version=scan.version.name,
        )
        scan, certain = replace(scan, not_checked=(unknown, *scan.not_checked)), False
    return allow_for_a_fork(replace(scan, certain=certain, remarks=remarks), trainer, context, setup)


def _about_rate(found: Found, setup: Setup) -> Iterator[str]:
    asked, rate = found.context.options.sample_rate, setup.needs.resamples_to or setup.needs.audio.rate
    if asked and rate and asked != rate:
        yield Message(
            "--sample-rate changed nothing: {title} trains this set at {rate} Hz.", title=found.trainer.title, rate=rate
        )


def _is_unused(key: str, found: Found, setup: Setup) -> bool:
    is_read = any(f"{key}.".startswith(f"{name}.") or name.startswith(f"{key}.") for name in setup.resolved.keys)
    return not is_read and tuple(key.split(".")) not in found.context.keys.stock


def _meant_by(key: str, setup: Setup) -> str | None:
    last = key.rpartition(".")[2]
    return next((name for name in sorted(setup.resolved.keys) if nearly(key, name) or name.endswith(f".{last}")), None)


def _about_unused(unused: Mapping[str, str | None]) -> Iterator[str]:
    yield from (
        Message("--set {key} changed nothing. Did you mean {meant}?", key=key, meant=meant)
        for key, meant in unused.items()
        if meant
    )
    if others := [key for key, meant in unused.items() if not meant]:
        yield Message("These settings have no bearing on this check: {keys}.", keys=words.some(others))
