"""`datacheck scan`."""

from dataclasses import replace
from typing import Any

import click

from tts_datacheck.cli import common, last_scan
from tts_datacheck.cli.progress import terminal_workspace
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.options import DEFAULT_OUT


@click.command(short_help="Say what the trainer will do with a dataset.")
@click.option("--quick", is_flag=True, help="Read only the files' headers.")
@common.dataset_options
def scan(**flags: Any) -> int:
    """Say what the trainer will do with TARGET: a list, an experiment folder or a plain corpus.

    Without TARGET, the config names the data. Your files are only read.
    """
    from tts_datacheck.api import explained, run_scan
    from tts_datacheck.diagnose.source_faults import mention
    from tts_datacheck.repair.journal import unfinished

    options, out, report = common.scan_options(flags), flags["out"], None
    result = run_scan(options, terminal_workspace())
    result = replace(result, remarks=(*result.remarks, *mention(result.root, options.platform)))
    try:
        with explained():
            if warning := unfinished(out):
                common.warn(warning)
            report = common.write_results(result, result, options, flags)
            last_scan.remember(options, result.root, out)
    except DatacheckError as error:
        if out != DEFAULT_OUT or flags["export"]:
            raise
        common.warn(f"No report was written. {error}")  # the verdict is still worth having
    if flags["as_json"]:
        common.print_json(result.to_json())
    else:
        from tts_datacheck.report import screen, terminal

        terminal.show_scan(screen.Screen(), result, out, report)
    return common.exit_code(result.findings, flags["strict"])
