"""`datacheck prepare`."""

from dataclasses import replace
from typing import Any

import click

from tts_datacheck.cli import common, last_scan
from tts_datacheck.cli.progress import terminal_workspace
from tts_datacheck.core.options import FixOptions

# They work as in `fix`, but a first set has no use for them.
_SELDOM_NEEDED = ("script", "val", "boundaries", "scheduler", "pitch", "export", "platform")


@click.command(short_help="Cut long recordings into a set that trains.")
@click.option(
    "--decisions", type=common.PATH, metavar="FILE", help="Apply the marks and corrections saved from the report."
)
@click.option("--normalize-loudness", type=float, metavar="LUFS", help="Bring clips to this loudness, such as -23.")
@click.option("--allow-large-drop", is_flag=True, help="Allow the repair to set aside more than half of the clips.")
@common.speaker_option
@common.dataset_options
def prepare(**flags: Any) -> int:
    """Cut RECORDINGS at their pauses, write the clips as the input of --trainer, and scan that.

    RECORDINGS is a file of audio or video, or a folder of them with a subfolder for each speaker. A .txt, .docx, .srt
    or .vtt named as a recording is its script; without one, the texts are drafts. Your own files are not
    changed.
    """
    from tts_datacheck.api import explained, run_prepare

    options, out = common.scan_options(flags), flags["out"]
    result = run_prepare(options, FixOptions.of(flags), terminal_workspace())
    with explained():
        of_clips = replace(options, target=result.manifest, trainer=None, one_speaker=False)
        last_scan.remember(of_clips, result.after.root, out)
    report = common.write_results(result.for_review(), result.after, options, flags | {"to": result.after.trainer})
    if flags["as_json"]:
        common.print_json(result.to_json())
    else:
        from tts_datacheck.report import prepared, screen

        prepared.show_prepared(screen.Screen(), result, out, report)
    is_unfinished = result.failed_conversions or not result.clips
    return 1 if is_unfinished else common.exit_code(result.after.findings, flags["strict"])


for _parameter in prepare.params:
    if isinstance(_parameter, click.Option):
        _parameter.hidden = _parameter.name in _SELDOM_NEEDED
        if _parameter.name == "trainer":
            _parameter.help = "{trainers}."  # recordings give no way to detect it
    else:
        _parameter.metavar, _parameter.required = "RECORDINGS", True
