"""Decides on a page's rows as its scripts do."""

import base64
import gzip
import json
import re
import secrets
from pathlib import Path


def rows_of(html):
    """Each row of the table, with the `key` that a decision names it by."""
    packed = re.search(r'id="packed"[^>]*>([^<]*)', html)[1]
    columns = json.loads(gzip.decompress(base64.b64decode(packed)))["rows"]
    rows = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    for row in rows:
        names = ("path", "text", "split", "occurrence", "piece", "sound", "seconds", "offset", "recording")
        own = {name: row.get(f"key_{name}") for name in names} | {"piece": row.get("piece")}
        shown = {name: row.get(name) for name in names[:3] if own[name] is None}
        row["key"] = {name: value for name, value in (own | shown).items() if value is not None}
    return rows


def reported(out="datacheck-out"):
    return rows_of(Path(out, "report.html").read_text(encoding="utf-8"))


def save(*decisions):
    """Each is a row and its choices, of which None takes one back."""
    rows = [
        row["key"]
        | {name: value for name, value in choices.items() if value is not None}
        | {"cleared": [name for name, value in choices.items() if value is None], "id": secrets.token_hex(4)}
        for row, choices in decisions
    ]
    Path("decisions.json").write_text(json.dumps({"version": 3, "rows": rows}))
    return "decisions.json"
