"""Answers that took long to work out, kept between runs by all that they rest on."""

import json
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl
import xxhash

from tts_datacheck.core.version import __version__
from tts_datacheck.measure import probes
from tts_datacheck.measure.cache import Cache
from tts_datacheck.measure.runner import Prober

_SCHEMA = pl.Schema({"key": pl.String, "answer": pl.String})
_CONTENT = ("digest", "bytes", "container", "sample_type", "samples")


class Memo:
    """An answer is anything that JSON can hold. With --no-cache there are none."""

    def __init__(self, prober: Prober, name: str, folder: Path | None = None) -> None:
        """They lie in the set's cache, unless they hold for any set and have a `folder` of their own."""
        self._cache = Cache(folder or prober.cache_folder, name, ("key",)) if prober.cache_folder else None

    @cached_property
    def _known(self) -> dict[str, str]:
        return dict(self._cache.load(_SCHEMA).rows()) if self._cache else {}

    def get(self, key: str) -> Any:
        return json.loads(self._known.get(key, "null"))

    def add(self, answers: Mapping[str, object]) -> None:
        if self._cache and answers:
            rows = [(key, json.dumps(answer, default=float)) for key, answer in answers.items()]
            self._cache.add(pl.DataFrame(rows, _SCHEMA, orient="row"))


def make_key(*values: object) -> str:
    return xxhash.xxh3_128_hexdigest(ascii((__version__, probes.SIGNAL.version, values)).encode())


def identify(prober: Prober, clips: Iterable[str]) -> dict[str, tuple[object, ...]]:
    """What each file holds, under any name or date. One that was not decoded is known only until it is touched."""
    rows = prober.audio(pl.DataFrame({"audio": list(dict.fromkeys(clips))}, {"audio": pl.String}))
    rows = rows.with_columns(digest=pl.coalesce("digest", "stamp"))
    return dict(zip(rows["audio"], rows.select(_CONTENT).rows(), strict=True))


def content_of(facts: Mapping[str, object]) -> tuple[object, ...]:
    """What `identify` will say of a clip that was measured so."""
    return tuple(facts.get(name) for name in _CONTENT)
