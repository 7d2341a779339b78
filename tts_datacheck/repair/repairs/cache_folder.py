"""Points the trainer at a cache of this very set: the one that it had if nothing changed, or else a new one."""

import contextlib
import re

import polars as pl
import xxhash

from tts_datacheck.core import storage
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.results import Edit
from tts_datacheck.repair.draft import Draft
from tts_datacheck.repair.registry import repair
from tts_datacheck.repair.repairs.config import renew_cache
from tts_datacheck.trainers.base import CacheFolder

RECORD = "caches.json"


class NamedCaches(storage.Record, frozen=True):
    """A cache does not say what it was made of, so each build notes what its command will put there."""

    WHAT = "record of a trainer's caches"
    ADVICE = "Delete it."
    digests: dict[str, str]  # by name, the latest last


@repair()
def settle_cache(draft: Draft) -> None:
    """Once the rows and the settings are final."""
    if (cache := draft.setup.needs.cache_folder) is None:
        return
    known, digest = _read_record(draft), _digest(draft, cache)
    own = [name for name in known if known[name] == digest and _stem(name) == _stem(cache.name)]
    if own and own[-1] != cache.name:
        draft.edit(Edit.of(cache.key, own[-1]), "That cache is of these same clips, texts and settings")
    elif not own and cache.exists and (cache.name in known or _is_doubtful(draft, cache)):
        for edit in cache.renewal:
            draft.edit(edit, "The cache may be of other clips, texts or settings")
    renew_cache.run(draft)  # it can still be damaged
    if cache := draft.setup.needs.cache_folder:
        others = {name: value for name, value in known.items() if name != cache.name}
        draft.records[RECORD] = storage.encode_record(NamedCaches(others | {cache.name: digest}))


def _read_record(draft: Draft) -> dict[str, str]:
    with contextlib.suppress(DatacheckError):
        return storage.read_record(draft.output.folder / RECORD, NamedCaches).digests
    return {}


def _digest(draft: Draft, cache: CacheFolder) -> str:
    rows = draft.rows.select("split", "text", "phones", "speaker", pl.coalesce("digest", "stamp"))
    return xxhash.xxh3_128_hexdigest(ascii((rows.rows(), cache.settings)).encode())


def _stem(name: str) -> str:
    return re.sub(r"-\d{1,3}$", "", name)


def _is_doubtful(draft: Draft, cache: CacheFolder) -> bool:
    """For a cache that no build has named."""
    return bool(draft.judge().scan.rows.select(cache.doubtful.any()).item())
