"""`datacheck fix`."""

from dataclasses import replace
from typing import Any

import click

from tts_datacheck.cli import common, last_scan
from tts_datacheck.cli.progress import terminal_workspace
from tts_datacheck.core import words
from tts_datacheck.core.options import FixOptions


@click.command(short_help="Write a repaired dataset, and scan it.")
@click.option("--to", metavar="TRAINER", help="Convert the set for this trainer. `generic` writes a NeMo manifest.")
@click.option("--rebucket", is_flag=True, help="Find bucket boundaries that fit your clips.")
@click.option(
    "--max-frames", type=int, metavar="N", help="With --rebucket: let in longer clips. They need more GPU memory."
)
@click.option("--dry-run", is_flag=True, help="Show the plan and the disk space that it needs.")
@click.option("--apply", is_flag=True, help="Put the repair in place, after a backup. `datacheck undo` restores it.")
@click.option(
    "--decisions", type=common.PATH, metavar="FILE", help="Apply the marks and corrections saved from the report."
)
@click.option("--trim-silence", is_flag=True, help="Trim silence from the ends of clips.")
@click.option("--normalize-loudness", type=float, metavar="LUFS", help="Bring clips to this loudness, such as -23.")
@click.option("--split-long", is_flag=True, help="Cut clips over 15 s, or the trainer's limit, at pauses.")
@click.option("--relink", is_flag=True, help="For a missing clip, also take a lone file of its name in another folder.")
@click.option("--dedupe", is_flag=True, help="Keep one of each group of rows with the same audio.")
@click.option("--resplit", is_flag=True, help="Draw a new validation set, by speaker and with no leak.")
@click.option("--unshift", is_flag=True, help="With --listen: move a run of shifted transcripts back to their clips.")
@click.option("--drop", multiple=True, metavar="RULE", help="Set aside the rows that this rule flags. May be repeated.")
@click.option("--allow-large-drop", is_flag=True, help="Allow more than half of the rows to be set aside.")
@click.option("--seed", type=int, default=1234, metavar="N", show_default=True, help="For drawing validation rows.")
@common.speaker_option
@common.dataset_options
def fix(**flags: Any) -> int:
    """Write a repaired copy of the lists and config to --out, and scan it. Rows are saved where they can be.

    With neither TARGET nor --config, it repairs what was last scanned. Your files change only with --apply.
    """
    from tts_datacheck.api import explained, run_fix

    options, out = common.scan_options(flags), flags["out"]
    if options.target is None and options.config is None:
        options = last_scan.recall(options, out)
        if flags["speaker"]:  # the later answer holds
            options = replace(options, one_speaker=flags["one_speaker"])
    result = run_fix(options, FixOptions.of({**flags, "drop": common.rule_names(flags["drop"])}), terminal_workspace())
    try:
        with explained():
            last_scan.remember(options, result.before.root, out)
        report = common.write_results(result, result.after, options, flags)
    except BaseException:
        if result.applied:
            undo = words.command(["datacheck", "undo", "--out", words.shown(out)])
            common.warn(f"The repair is in place, but has no report. `{undo}` restores the originals.")
        raise
    if flags["as_json"]:
        common.print_json(result.to_json())
    else:
        from tts_datacheck.report import screen, terminal_fix

        terminal_fix.show_fix(screen.Screen(), result, out, report)
    return 1 if result.failed_conversions else common.exit_code(result.after.findings, flags["strict"])
