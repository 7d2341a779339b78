"""The HTML report: one file, which asks nothing of the network."""

import base64
import contextlib
import hashlib
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
import msgspec
import xxhash
from markupsafe import Markup, escape

from tts_datacheck.core import storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.options import FixOptions
from tts_datacheck.core.results import TRAIN, Fix, Scan
from tts_datacheck.core.version import __version__
from tts_datacheck.measure.runner import Prober
from tts_datacheck.report import charts, repairs, summary, table
from tts_datacheck.report.clips import embedded_clips
from tts_datacheck.rules import RULES
from tts_datacheck.rules.text import PHONETIC, SPELT_OUT

NAME = "report.html"
_SIGNATURE = b'<meta name="generator" content="datacheck'
_SCRIPTS = ("data.js", "sound.js", "review.js", "table.js")
_MOST_CHANGES = 200


def write_report(
    result: Scan | Fix, out: Path, prober: Prober | None, with_audio: bool = True, asked: FixOptions | None = None
) -> Path:
    """Without a prober, no clip is embedded, and all play from disk. `asked` is what the repair was run with."""
    path = out / NAME
    _refuse_strangers(path)
    scan, fix = (result.after, result) if isinstance(result, Fix) else (result, None)
    hidden = None if with_audio or len(Path.home().parts) < 2 else str(Path.home())
    clips = embedded_clips(scan, prober) if prober and with_audio else {}
    script = '"use strict";\n' + "".join(map(_asset, _SCRIPTS))
    html = (
        _environment(hidden)
        .get_template("page.html")
        .render(
            scan=scan,
            fix=fix,
            out=out,
            charts=_charts(scan, fix),
            table=table.pack(scan, with_audio, hidden),
            page={
                "dataset": xxhash.xxh64_hexdigest(
                    os.fsencode((fix.before if fix else scan).files.get(TRAIN, scan.root))
                ),
                "rootUrl": _url_of(scan.root, out) if with_audio else None,
                "findings": [
                    {
                        "rule": item.rule,
                        "severity": item.severity,
                        "message": item.message.replace(hidden, "~") if hidden else item.message,
                    }
                    for item in scan.findings
                ],
                "clips": clips,
                "decided": _decided(asked.decisions, hidden) if asked and asked.decisions else [],
                "inPlace": bool(fix and fix.applied),
                "phonemes": scan.phonemiser and {"step": scan.phonemiser, "marks": PHONETIC, "spelling": SPELT_OUT},
            },
            decisions_command=_review_command(result, out, with_audio, asked),
            style=Markup(_asset("report.css")),
            script=Markup(script),
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )
    storage.write_bytes(path, html.encode("utf-8", "replace"))
    return path


def _review_command(result: Scan | Fix, out: Path, with_audio: bool, asked: FixOptions | None) -> str:
    """The same repair again, with the decisions. The dataset's own options come from the last scan."""
    if isinstance(result, Fix):
        options = replace(asked or FixOptions(rebucket=bool(result.boundaries)), dry_run=False, apply=result.applied)
    else:
        options = FixOptions(rebucket="--rebucket" in (repairs.next_command(result, out) or "").split())
    flags = [*_flags(replace(options, decisions=Path("decisions.json"))), *([] if with_audio else ["--no-audio"])]
    return words.command(["datacheck", "fix", *flags, *repairs.out_arguments(out)])


def _flags(options: FixOptions) -> Iterator[object]:
    for name, value in vars(options).items():
        if value != getattr(FixOptions(), name):
            flag = f"--{name.replace('_', '-')}"
            for item in value if isinstance(value, tuple) else [value]:
                yield from [flag] if item is True else [flag, item]


def _decided(path: Path, hidden: str | None) -> list[dict[str, Any]]:
    """The page saves these again with the new ones, so that rounds of review add up in any browser."""
    from tts_datacheck.repair.decisions import read_decisions  # a scan has no use for the repairs

    return [
        msgspec.structs.asdict(item) | {"path": item.path.replace(hidden, "~") if hidden else item.path}
        for item in read_decisions(path)
    ]


def _refuse_strangers(path: Path) -> None:
    if os.path.lexists(path) and not path.is_symlink():
        with storage.open_regular(path) as file:
            head = file.read(400)
        if head and _SIGNATURE not in head:
            raise DatacheckError(f"{words.shown(path)} exists, and datacheck did not write it. Choose another --out.")


def _asset(name: str) -> str:
    return (resources.files("tts_datacheck.report") / "assets" / name).read_text(encoding="utf-8")


def _url_of(root: Path, out: Path) -> str:
    """Relative where possible, so that the clips still play after the project has moved."""
    try:
        return quote(os.fsencode(Path(os.path.relpath(root, out)).as_posix())) + "/"
    except ValueError:  # another drive
        return root.as_uri() + "/"


def _charts(scan: Scan, fix: Fix | None) -> dict[str, Any]:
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


class _CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """Compiling takes a twentieth of a quick scan. A cache that is damaged or closed only costs that time."""

    def load_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with contextlib.suppress(Exception):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with contextlib.suppress(OSError):
            super().dump_bytecode(bucket)


def _compiled_templates() -> _CompiledTemplates | None:
    """In Jinja's private temporary folder. It holds code, so it must not come from --out, which may be anyone's."""
    with contextlib.suppress(OSError, RuntimeError):
        return _CompiledTemplates(pattern=f"datacheck-{__version__}-{jinja2.__version__}-%s")
    return None


def _environment(hidden: str | None) -> jinja2.Environment:
    def shown(value: object) -> object:
        if not isinstance(value, str) or len(value) > 1_000_000:
            return value
        text = value.replace(hidden, "~") if hidden else value
        return text if isinstance(value, Markup) else words.printable(text)

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=shown,
        bytecode_cache=_compiled_templates(),
    )
    environment.filters |= {"prose": lambda text: _prose(words.printable(text)), "number": "{:,}".format}
    environment.globals |= {
        "words": words,
        "summary": summary,
        "repairs": repairs,
        "rules": RULES,
        "version": __version__,
        "frame": charts,
        "most_changes": _MOST_CHANGES,
    }
    return environment
