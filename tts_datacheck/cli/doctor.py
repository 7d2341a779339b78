"""`datacheck doctor`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tts_datacheck.cli import common
from tts_datacheck.core import storage, words
from tts_datacheck.core.options import ScanOptions

if TYPE_CHECKING:
    from tts_datacheck.diagnose.doctor import Diagnosis

PATCH = "doctor.patch"


@click.command(short_help="Check a trainer's checkout against this machine.")
@common.root_option
@click.option("--python", metavar="EXE", help="The Python that runs the trainer.")
@common.platform_option
@common.gpus_option
@common.config_option
@common.out_option
@common.strict_option
@common.json_option
def doctor(python: str | None, out: Path, strict: bool, as_json: bool, **flags: Any) -> int:
    """Check the checkout against the machine and the trainer's own Python. Cures are written to --out as a patch.

    With --config, it checks path lengths and room for spectrogram caches too.
    """
    from tts_datacheck.api import explained
    from tts_datacheck.core.results import SCHEMA_VERSION
    from tts_datacheck.diagnose.doctor import examine
    from tts_datacheck.measure.runner import Prober
    from tts_datacheck.scanning import pipeline

    options = ScanOptions.of({**flags, "quick": True})
    with explained(), Prober(options) as prober:
        dataset = pipeline.scan(options, prober) if options.config else None
        root = Path(os.path.abspath(options.root or (dataset.scan.root if dataset else ".")))
        diagnosis = examine(root, python, options.platform, options.gpus or 1, dataset)
        patch = out / PATCH if diagnosis.patch else None
        if patch:
            storage.write_bytes(patch, diagnosis.patch)
    if as_json:
        findings = [finding.to_json() for finding in diagnosis.findings]
        common.print_json(
            {
                "schema": SCHEMA_VERSION,
                "findings": findings,
                "patch": patch and words.shown(patch),
                "not_checked": diagnosis.not_checked,
                "versions": diagnosis.versions,
            }
        )
    else:
        _show(diagnosis, root, patch)
    return common.exit_code(diagnosis.findings, strict)


def _show(diagnosis: "Diagnosis", root: Path, patch: Path | None) -> None:
    from tts_datacheck.report.screen import Screen
    from tts_datacheck.report.terminal import show_by_rule

    screen = Screen()
    errors, warnings = (
        {item.rule for item in diagnosis.findings if item.severity == severity} for severity in ("error", "warning")
    )
    sentence = (
        f"{words.count(len(errors), 'fault')} will stop the trainer."
        if errors
        else "Nothing was found that is sure to stop the trainer."
    )
    if warnings:
        sentence += f" {words.count(len(warnings), 'thing')} might."
    screen.line((sentence, "bold red" if errors else "bold"))
    screen.paragraph(
        ", ".join(f"{name} {version}" for name, version in diagnosis.versions.items() if version), style="dim"
    )
    show_by_rule(screen, diagnosis.findings)
    screen.line()
    for item in diagnosis.not_checked:
        screen.paragraph(f"{item}.", "Not checked: ", "dim")
    if patch:
        command = (
            ["git", "apply", words.shown(patch)]
            if root == Path.cwd()
            else ["git", "-C", words.shown(root), "apply", patch.absolute().as_posix()]
        )
        screen.line(("Next: ", "bold"), (words.command(command), "bold cyan"))
