"""The HTML report: one file, which asks nothing of the network."""

import base64
import contextlib
import copy
import hashlib
import os
import re
import secrets
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
import xxhash
from jinja2.bccache import Bucket
from markupsafe import Markup, escape

from tts_datacheck.core import storage, translation, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message, as_message
from tts_datacheck.core.options import FixOptions, ReportOptions
from tts_datacheck.core.results import TRAIN, Fix, Scan
from tts_datacheck.core.translation import localised
from tts_datacheck.core.version import __version__
from tts_datacheck.core.workspace import working_folder
from tts_datacheck.measure.runner import Prober
from tts_datacheck.report import caveats, charts, enough, headline, repairs, summary, table, wording
from tts_datacheck.report.clips import embed_clips, embed_uncleaned
from tts_datacheck.report.home import home_in_any_spelling
from tts_datacheck.rules import RULES
from tts_datacheck.rules.text import PHONETIC, SPELT_OUT

NAME = "report.html"
_SIGNATURE = b'<meta name="generator" content="datacheck'
REVIEW_SCRIPTS = ("data.js", "decisions.js", "sound.js", "cuts.js", "review.js", "table.js")
_SCRIPTS = ("common.js", *REVIEW_SCRIPTS, "report.js")
_CODE = re.compile("<code>[^<]*</code>")
_MOST_CHANGES = 200
_BRINGING_BACK = "If you dropped it, Keep brings it back. If its text is at fault, correct it."


class _Unaltered(Markup):
    """Code or packed data, in which letters that spell the home folder mean something else."""


class _KeptTemplates(jinja2.FileSystemBytecodeCache):
    """Compiling them takes a tenth of a quick scan. A cache that cannot be used only costs that time."""

    def __init__(self, module: str) -> None:
        """Each `module` that loads templates has its own filters, which are compiled into them."""
        made_by = xxhash.xxh3_64_hexdigest(
            f"{jinja2.__version__} {storage.status(__file__)}".encode()
        )  # its options too
        super().__init__(str(storage.user_cache()), f"{module}-{made_by}-%s")

    def load_bytecode(self, bucket: Bucket) -> None:
        with contextlib.suppress(Exception):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with contextlib.suppress(OSError):
            os.makedirs(self.directory, exist_ok=True)
            super().dump_bytecode(bucket)


def write_report(result: Scan | Fix, out: Path, prober: Prober | None, with_audio: bool = True) -> Path:
    """Without a prober, no clip is embedded, and all play from disk."""
    path = out / NAME
    _refuse_strangers(path)
    storage.write_bytes(path, render_report(result, out, prober, with_audio))
    return path


def render_report(
    result: Scan | Fix, out: Path, prober: Prober | None, with_audio: bool, downloads: Path | None = None
) -> bytes:
    """With `downloads`, the folder in which the browser saves, it is for keeping anywhere and not in `out`."""
    scan, fix = (result.after, result) if isinstance(result, Fix) else (result, None)
    hidden = None if with_audio else _find_home()
    listed = table.with_rows_set_aside(fix) if fix else scan
    script = '"use strict";\n' + "".join(map(asset, _SCRIPTS))
    in_place = bool(fix and fix.applied)
    root_url = scan.root.as_uri() + "/" if downloads else _url_of(scan.root, out)
    decisions = downloads / f"decisions-{secrets.token_hex(3)}.json" if downloads else Path("decisions.json")
    clips = embed_clips(listed, prober) if prober and with_audio else {}
    about_aside = _undo_first(out, hidden) if in_place else _BRINGING_BACK
    page = review_facts(scan, hidden) | {
        "dataset": xxhash.xxh64_hexdigest(os.fsencode((fix.before if fix else scan).files.get(TRAIN, scan.root))),
        "rootUrl": root_url if with_audio else None,
        "decisionsFile": decisions.name,
        "usesDownloads": downloads is not None,
        "onWindows": os.name == "nt",
        "clips": clips,
        "uncleaned": embed_uncleaned(listed, prober, clips) if prober else {},
        **_decided(scan, hidden),
        # A repair cuts the user's own clips, and a time in a copy of one may be another time in it.
        "canCut": scan.can_cut and (in_place or not fix),
        "aboutAside": about_aside,
    }
    values = {
        "scan": scan,
        "fix": fix,
        "out": out,
        "answer": headline.of_fix(fix) if fix else headline.of_scan(scan),
        "charts": charts_of(scan, fix),
        "table": table.pack(listed, with_audio, hidden),
        "playable": table.playable(scan) if with_audio else (),
        "page": page,
        "decisions_command": _review_command(result, out, with_audio, decisions),
    }
    texts = [about_aside, *wording.texts_of_review(listed)]
    bodies = {code: _render_body(code, values, script, texts, hidden) for code in translation.LANGUAGES}
    html = (
        environment(hidden)
        .get_template("page.html")
        .render(
            values,
            body=_Unaltered(bodies.pop(translation.language())),
            other_bodies=bodies,
            follows_browser=translation.language() == translation.ENGLISH and not translation.chosen_language(),
            style=_Unaltered(asset("report.css")),
            script=_Unaltered(script),
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )
    return html.encode("utf-8", "replace")


def _render_body(
    language: str, values: dict[str, Any], script: str, texts: list[str], hidden: re.Pattern[str] | None
) -> str:
    """A report is sent to others, so it holds one for each language."""
    with translation.using(language):
        own = wording.for_scripts(script, texts)
        shown = {_without(hidden, english): _without(hidden, text) for english, text in own.items()}
        body = environment(hidden).get_template("body.html").render(values, script_words=shown)
    flags = escape(_without(hidden, repairs.out_flags(values["out"])))
    return _CODE.sub(lambda code: words.with_out(code[0], flags), body)


def review_facts(scan: Scan, hidden: re.Pattern[str] | None = None) -> dict[str, Any]:
    """What the scripts of the review need, besides the rows."""
    return {
        "findings": [
            {
                "rule": item.rule,
                "title": summary.title_of(item.rule),
                "severity": item.severity,
                "hasExcerpts": item.has_excerpts,
                "message": _without(hidden, item.message),
            }
            for item in scan.findings
        ],
        "phonemes": _about_phonemes(scan),
        "canCut": scan.can_cut,
    }


def _about_phonemes(scan: Scan) -> dict[str, str] | None:
    """For a warning where a correction is typed in words, which stay words."""
    if scan.phonemiser is None or "words" in scan.rows:
        return None
    return {"step": scan.phonemiser, "marks": PHONETIC, "spelling": SPELT_OUT}


def _undo_first(out: Path, hidden: re.Pattern[str] | None) -> str:
    return Message("To bring it back, run {command} first.", command=_without(hidden, repairs.undo_command(out)))


def _find_home() -> re.Pattern[str] | None:
    home = Path.home()
    return home_in_any_spelling(home, words.shown(home) if working_folder() in home.parents else "")


def _without(hidden: re.Pattern[str] | None, text: str) -> str:
    return hidden.sub("~", text) if hidden else text


def _review_command(result: Scan | Fix, out: Path, with_audio: bool, decisions: Path) -> str:
    """A bare `fix` has all that came before."""
    options = FixOptions(apply=result.applied) if isinstance(result, Fix) else repairs.suggested_fix(result)
    flags = replace(options, decisions=decisions).as_flags()
    return words.command(
        ["datacheck", "fix", *flags, *ReportOptions(with_audio).as_flags(), *repairs.out_arguments(out)]
    )


def _decided(scan: Scan, hidden: re.Pattern[str] | None) -> dict[str, Any]:
    """The page shows the record's decisions, and saves them again, so that its file is whole by itself."""
    if scan.review is None:
        return {"decided": [], "taken": [], "project": None}
    entries = copy.deepcopy(scan.review.decisions)
    for row in (*entries, *(entry["joins"] for entry in entries if "joins" in entry)):
        row["path"] = _without(hidden, row["path"])
    return {"decided": entries, "taken": scan.review.taken, "project": scan.review.project}


def _refuse_strangers(path: Path) -> None:
    if os.path.lexists(path) and not path.is_symlink():
        with storage.open_regular(path) as file:
            head = file.read(400)
        if head and _SIGNATURE not in head:
            raise DatacheckError(
                "{path} exists, and datacheck did not write it. Choose another --out.", path=words.shown(path)
            )


def asset(name: str) -> str:
    return (resources.files("tts_datacheck.report") / "assets" / name).read_text(encoding="utf-8")


def _url_of(root: Path, out: Path) -> str:
    """Relative where possible, so that the clips still play after the project has moved."""
    try:
        return quote(os.fsencode(Path(os.path.relpath(root, out)).as_posix())) + "/"
    except ValueError:  # another drive
        return root.as_uri() + "/"


def charts_of(scan: Scan, fix: Fix | None) -> dict[str, Any]:
    limit = charts.length_limit(scan, *([fix.before] if fix else []))
    others = (charts.bucket_fill, charts.text_against_duration, charts.loudness, charts.speakers)
    current = [
        charts.lengths(scan, limit, "Clip lengths, after" if fix else "Clip lengths"),
        *(chart(scan) for chart in others),
    ]
    return {
        "before": charts.lengths(fix.before, limit, "Clip lengths, before") if fix else None,
        "current": list(filter(None, current)),
    }


def _prose(text: str) -> Markup:
    """Only datacheck's own commands become code. Everything is escaped first."""
    return Markup(re.sub(r"`((?:datacheck|git apply)[^`]*)`", r"<code>\1</code>", str(escape(text))))


def _mark_differences(text: str) -> Markup:
    """Listening puts the words that differ in ⟦ ⟧."""
    return Markup(re.sub("⟦(.*?)⟧", lambda match: f"<mark>{match[1] or '…'}</mark>", escape(words.printable(text))))


@cache
def environment(hidden: re.Pattern[str] | None = None, load: Callable[[str], str] = asset) -> jinja2.Environment:
    def shown(value: object) -> object:
        if not isinstance(value, str) or isinstance(value, _Unaltered):
            return value
        text = _without(hidden, localised(value) if isinstance(value, Message) else value)
        return Markup(text) if isinstance(value, Markup) else words.printable(text)

    made = jinja2.Environment(
        loader=jinja2.FunctionLoader(load),
        bytecode_cache=_KeptTemplates(load.__module__),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=shown,
    )
    made.filters |= {
        "prose": lambda text: _prose(words.printable(localised(text))),
        "localised": localised,
        "marked": _mark_differences,
        "number": "{:,}".format,
    }
    made.filters["unaltered"] = _Unaltered
    made.globals |= {
        "_": wording.say,
        "Message": Message,
        "as_message": as_message,
        "translation": translation,
        "caveats": caveats,
        "headline": headline,
        "words": words,
        "enough": enough,
        "summary": summary,
        "repairs": repairs,
        "rules": RULES,
        "version": __version__,
        "frame": charts,
        "most_changes": _MOST_CHANGES,
    }
    return made
