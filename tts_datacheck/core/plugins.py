"""Trainers, formats and rules by name, from the entry points of all installed packages."""

from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message, sentences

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
        listed = _installed().select(group=self.group)
        others = (point for point in listed if not point.value.startswith("tts_datacheck."))
        for point in sorted(others, key=lambda point: point.name):
            for item in self._load(point):
                if item.name in items:
                    raise _broken(point, Message("The name {name} is taken.", name=item.name))
                items[item.name] = item
        return items

    def _load(self, point: "EntryPoint") -> tuple[Item, ...]:
        try:
            found = point.load()
        except Exception as error:  # another package's code can raise anything
            target, exception = point.value, type(error).__name__
            raise _broken(
                point,
                Message(
                    "Importing {target} raised {exception} ({error}).", target=target, exception=exception, error=error
                ),
            ) from error
        items = found if isinstance(found, tuple) else (found,)
        if not all(isinstance(item, self.kind) for item in items):
            target, kind = point.value, self.kind.__name__
            raise _broken(point, Message("{target} must be a {kind}, or a tuple of them.", target=target, kind=kind))
        return items


@cache
def _installed() -> Any:
    """Read once for all groups. The type of the result differs between versions of Python."""
    from importlib.metadata import entry_points

    return entry_points()


def _broken(point: "EntryPoint", reason: str) -> DatacheckError:
    package = point.dist.name if point.dist else point.module
    unusable = Message("The plug-in {name} cannot be used.", name=point.name)
    return DatacheckError(sentences(unusable, reason, Message("Update or uninstall {package}.", package=package)))
