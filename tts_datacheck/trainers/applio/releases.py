"""Applio's releases, and the flags of their core.py.

Up to 3.6.2 the batch size is multiplied by the number of GPUs. Up to 3.6.3, train.py takes 16 arguments and not 14.
"""

from collections.abc import Mapping

from tts_datacheck.trainers import kit

_NEWEST = "3.6.4"
_LATER_COMMITS = f"{_NEWEST}+"  # they still state that version, but have other flags
_VERSION_FILES = ("assets/config_template.json", "assets/config.json")  # an update leaves the second as it was


def _joiner_in_source(context: kit.Context) -> str | None:
    return kit.stated_in(context.root / "core.py", "--model([-_])name")


def _in_checkout(context: kit.Context) -> str | None:
    if not (context.root / "rvc/train").is_dir():
        return None
    stated = next(filter(None, (kit.stated_in(context.root / name) for name in _VERSION_FILES)), None)
    return _LATER_COMMITS if stated in (None, _NEWEST) and _joiner_in_source(context) == "-" else stated


RELEASES = kit.Releases(("3.6.0", "3.6.1", "3.6.2", "3.6.3", _LATER_COMMITS, _NEWEST), _in_checkout)


def is_before(context: kit.Context, release: str) -> bool:
    return RELEASES.find(context).is_before(release)


def _has_hyphens(context: kit.Context) -> bool:
    joiner = None if context.options.trainer_version else _joiner_in_source(context)
    is_later = RELEASES.find(context).name == _LATER_COMMITS or not is_before(context, "3.6.5")
    return joiner == "-" if joiner else is_later


def core_command(context: kit.Context, step: str, name: str, values: Mapping[str, object]) -> tuple[str, ...]:
    """Releases take `--a_switch True`, and later commits `--a-switch`."""
    has_hyphens, parts = _has_hyphens(context), ["python", "core.py", step]
    for key, value in {"model_name": name, **values}.items():
        parts.append(f"--{key.replace('_', '-') if has_hyphens else key}")
        parts += [] if has_hyphens and value is True else [str(value)]
    return tuple(parts)
