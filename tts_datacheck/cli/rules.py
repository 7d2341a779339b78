"""`datacheck rules`."""

from itertools import groupby

import click

from tts_datacheck.cli import common


@click.command(short_help="List the rules, or explain one.")
@click.argument("rule", required=False)
@click.option("--markdown", is_flag=True, hidden=True, help="Print docs/rules.md.")
@common.json_option
def rules(rule: str | None, markdown: bool, as_json: bool) -> int:
    """List the rules, or explain RULE: what it means, what each trainer does, and what `fix` does."""
    from tts_datacheck.core.results import SCHEMA_VERSION
    from tts_datacheck.report import catalogue
    from tts_datacheck.report.screen import Screen
    from tts_datacheck.rules import require_known

    require_known([rule] if rule else [])
    entries = [entry for entry in catalogue.entries() if rule in (None, entry.name)]
    screen = Screen()
    if as_json:
        common.print_json({"schema": SCHEMA_VERSION, "rules": [vars(entry) for entry in entries]})
    elif markdown:
        click.echo(catalogue.markdown(), nl=False)
    elif rule:
        catalogue.show(screen, entries[0])
    else:
        for subject, group in groupby(entries, lambda entry: entry.subject):
            screen.line((subject, "bold"))
            for entry in group:
                screen.paragraph(entry.description.split(". ")[0].rstrip(".") + ".", f"  {entry.name:<25}")
        screen.line()
        screen.line("`datacheck rules RULE` says more, and --ignore RULE leaves one out.")
    return 0
