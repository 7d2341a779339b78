"""Trainers, formats and rules by name, from the entry points of all installed packages."""

from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from tts_datacheck.core.errors import DatacheckError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


class Named(Protocol):
    @property
    def name(self) -> str: ...


Item = TypeVar("Item", bound=Named)


class Registry(Mapping[str, Item], Generic[Item]):
    """Loads a group's entry points on first use, so that a plug-in can import any part of datacheck.

    Each names one item or a tuple of them. `built_in` is datacheck's own: it comes first, and is loaded even from a
    checkout that was never installed.
    """

    def __init__(self, group: str, kind: type[Item], built_in: str) -> None:
        self.group, self.kind, self.built_in = group, kind, built_in

    def __getitem__(self, name: str) -> Item:
        return self._items[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    @cached_property
    def _items(self) -> dict[str, Item]:
        from importlib.metadata import EntryPoint

        items = {item.name: item for item in EntryPoint("built-in", self.built_in, self.group).load()}
        others = (point for point in _installed().select(group=self.group) if point.value != self.built_in)
        for point in sorted(others, key=lambda point: point.name):
            for item in self._load(point):
                if item.name in items:
                    raise _broken(point, f"The name {item.name} is taken.")
                items[item.name] = item
        return items

    def _load(self, point: "EntryPoint") -> tuple[Item, ...]:
        try:
            found = point.load()
        except Exception as error:  # another package's code can raise anything
            raise _broken(point, f"Importing {point.value} raised {type(error).__name__} ({error}).") from error
        items = found if isinstance(found, tuple) else (found,)
        if not all(isinstance(item, self.kind) for item in items):
            raise _broken(point, f"{point.value} must be a {self.kind.__name__}, or a tuple of them.")
        return items


@cache
def _installed() -> Any:
    """Read once for all groups. The type of the result differs between versions of Python."""
    from importlib.metadata import entry_points

    return entry_points()


def _broken(point: "EntryPoint", reason: str) -> DatacheckError:
    package = point.dist.name if point.dist else point.module
    return DatacheckError(f"The plug-in {point.name} cannot be used. {reason} Update or uninstall {package}.")
