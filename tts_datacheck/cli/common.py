"""Options and behaviour that several commands share."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from tts_datacheck.cli.progress import terminal_workspace
from tts_datacheck.core import words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.options import DEFAULT_OUT, PLATFORMS, FixOptions, ScanOptions, parse_settings

if TYPE_CHECKING:
    from tts_datacheck.core.results import Finding, Fix, Scan

Command = TypeVar("Command", bound=Callable[..., Any])
# click's own check would refuse an unreadable file in its words, and not in ours.
PATH = click.Path(path_type=Path, readable=False)

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON document, and nothing else, on standard output."
)
out_option = click.option(
    "--out", type=PATH, default=DEFAULT_OUT, metavar="DIR", show_default=True, help="Where datacheck writes."
)
config_option = click.option("--config", "-c", type=PATH, metavar="FILE", help="The config that you give the trainer.")
root_option = click.option(
    "--root", type=PATH, metavar="DIR", help="The folder in which the trainer starts, usually its checkout."
)
platform_option = click.option(
    "--platform", type=click.Choice(PLATFORMS), help="The system that will train, if not this one."
)
gpus_option = click.option("--gpus", type=int, metavar="N", help="How many GPUs will train.  [default: 1]")
strict_option = click.option("--strict", is_flag=True, help="Exit with 1 on warnings too.")


class TrainerOption(click.Option):
    """Its help lists the registry, which is imported only when the help is shown."""

    def get_help_record(self, ctx: click.Context) -> tuple[str, str] | None:
        from tts_datacheck.trainers import TRAINERS

        self.help = (self.help or "").format(trainers=", ".join(TRAINERS))
        return super().get_help_record(ctx)


def _boundaries(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    try:
        return None if text is None else tuple(int(part) for part in text.strip("[] ").replace(",", " ").split())
    except ValueError:
        raise DatacheckError("--boundaries takes two or more rising whole numbers, such as 32,300,400.") from None


_DATASET_OPTIONS = (
    click.argument("target", required=False, type=PATH),
    config_option,
    click.option("--trainer", cls=TrainerOption, metavar="NAME", help="{trainers}.  [default: detected]"),
    click.option(
        "--set",
        "settings",
        multiple=True,
        callback=lambda context, parameter, given: parse_settings(given),
        metavar="KEY=VALUE",
        help="A setting by the trainer's own name, such as data.batch_size=8. May be repeated.",
    ),
    click.option("--script", metavar="NAME", help="The training script, such as train_ms.py.  [default: detected]"),
    root_option,
    click.option("--val", type=PATH, metavar="FILE", help="The validation list, if not the config's."),
    click.option("--min-val", type=int, metavar="N", help="How many validation rows you want at least."),
    gpus_option,
    click.option("--batch-size", type=int, metavar="N", help="The batch size, if not the config's."),
    click.option("--sample-rate", type=int, metavar="HZ", help="The rate to train at, where no config gives it."),
    click.option(
        "--boundaries",
        callback=_boundaries,
        metavar="32,300,...",
        help="The buckets' boundaries, if not the trainer's.",
    ),
    platform_option,
    click.option(
        "--encoding",
        metavar="NAME",
        help="The code page of files that are not UTF-8, such as gbk.  [default: detected]",
    ),
    click.option(
        "--columns",
        callback=lambda context, parameter, given: given and given.replace(",", " ").split(),
        metavar="path,text,...",
        help="What each column of a table holds: path, text, speaker, language or other.",
    ),
    click.option("--one-speaker", is_flag=True, help="A corpus is all one person's, whatever its folders or labels."),
    click.option("--ignore", multiple=True, metavar="RULE", help="Leave this rule out. May be repeated."),
    click.option(
        "--checkpoint", type=PATH, metavar="FILE", help="The weights to start from.  [default: the trainer's choice]"
    ),
    click.option("--listen", is_flag=True, help="Check the words, the voice and the room too. This takes longer."),
    click.option("--language", metavar="CODE", help="The language spoken, such as en or zh.  [default: detected]"),
    click.option("--model", metavar="NAME_OR_FOLDER", help="The Whisper model that listens."),
    click.option("--pitch", is_flag=True, help="Measure each speaker's pitch range too."),
    click.option("--jobs", type=int, metavar="N", help="How many files to read at once.  [default: one for each core]"),
    click.option("--scheduler", metavar="ADDRESS", help="Measure and convert on this Dask cluster."),
    click.option("--cache/--no-cache", default=True, help="Keep measurements in --out for the next run."),
    click.option("--audio/--no-audio", default=True, help="--no-audio makes a report that is safe to share."),
    click.option(
        "--export", type=PATH, metavar="FILE", help="Write every row with its measurements, as .csv or .parquet."
    ),
    out_option,
    strict_option,
    json_option,
)


def dataset_options(command: Command) -> Command:
    for option in reversed(_DATASET_OPTIONS):
        command = option(command)
    return command


speaker_option = click.option("--speaker", metavar="NAME", help="Keep only this speaker's rows.")


def scan_options(flags: dict[str, Any]) -> ScanOptions:
    """Checks what would otherwise fail only after the work is done."""
    from tts_datacheck.report.export import check_destination

    if flags["export"]:
        check_destination(flags["export"])
    if any(folder.exists() and not folder.is_dir() for folder in (flags["out"], *flags["out"].parents)):
        raise DatacheckError(f"--out {words.shown(flags['out'])} is a file, or lies inside one. Name a folder.")
    return ScanOptions.of({**flags, "ignore": rule_names(flags["ignore"])})


def rule_names(given: Iterable[str]) -> tuple[str, ...]:
    return tuple(name.strip() for names in given for name in names.split(","))


def write_results(result: "Scan | Fix", scan: "Scan", options: ScanOptions, flags: dict[str, Any]) -> Path:
    """The report and the export. Returns the report's path."""
    from dataclasses import replace

    from tts_datacheck.api import explained
    from tts_datacheck.measure.runner import Prober
    from tts_datacheck.report.export import export
    from tts_datacheck.report.page import write_report

    with explained(), Prober(replace(options, scheduler=None), terminal_workspace()) as prober:
        if flags["export"]:
            export(scan, flags["export"])
        return write_report(
            result, flags["out"], None if options.quick else prober, flags["audio"], FixOptions.of(flags)
        )


def print_json(document: object) -> None:
    """In ASCII, which survives every code page and pipe."""
    click.echo(json.dumps(document, allow_nan=False))


def warn(*lines: str) -> None:
    click.echo("datacheck: " + "\n  ".join(map(words.printable, lines)), err=True)


def exit_code(findings: "Iterable[Finding]", strict: bool) -> int:
    return int(any(item.severity == "error" or (strict and item.severity == "warning") for item in findings))
