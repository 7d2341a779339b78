"""Lines in a checkout that fail on some systems or library versions, each with its cure as an edit."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from tts_datacheck.config.checkout import PythonFile, read_source
from tts_datacheck.core import patches, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Message
from tts_datacheck.core.options import THIS_PLATFORM
from tts_datacheck.diagnose.scripts import entry_points

Splice = tuple[int, int, str]  # bytes from, bytes to, and what takes their place

_GUARD = re.compile(r"__version__|hasattr|os\.name|platform|is_nccl_available")
# The names of the arguments that librosa 0.10 made keyword-only, from the first.
_LIBROSA_ARGUMENTS = {
    "librosa.filters.mel": ("sr", "n_fft", "n_mels", "fmin", "fmax", "htk"),
    "librosa.resample": ("", "orig_sr", "target_sr", "res_type"),
    "librosa.load": ("", "sr", "mono"),
    "librosa.util.pad_center": ("", "size", "axis"),
}


@dataclass(frozen=True)
class SourceFault:
    cause: str  # an id in errors/machine.toml
    source: PythonFile
    node: ast.expr | ast.stmt
    cure: Sequence[Splice]
    raises: str | None = None  # if not the cause's usual exception


def faults_in(source: PythonFile, platform: str) -> Iterator[SourceFault]:
    aliases = _aliases(source)
    for node in _walk_unguarded(source.tree):
        if isinstance(node, ast.Call):
            name = _full_name(node.func, aliases)
            yield from _process_group(source, node, platform) if name.endswith("init_process_group") else ()
            yield from _library_call(source, node, name, aliases)
        elif isinstance(node, ast.Assign):
            yield from _port(source, node)
        elif isinstance(node, ast.Attribute) and _is_numpy_alias(node, aliases):
            yield SourceFault("numpy-alias", source, node, [substitute(source, node, node.attr)])


def _walk_unguarded(tree: ast.AST) -> Iterator[ast.AST]:
    """Every node, but for fallbacks: the author has thought of other versions and systems there."""
    pending = [tree]
    while pending:
        node = pending.pop()
        yield node
        for child in ast.iter_child_nodes(node):
            is_guard = isinstance(child, ast.If | ast.IfExp) and _GUARD.search(ast.unparse(child.test))
            if is_guard and isinstance(child, ast.If) and isinstance(child.body[-1], ast.Return):
                break  # what follows is its else
            if not (is_guard or isinstance(child, ast.ExceptHandler)):
                pending.append(child)


def _aliases(source: PythonFile) -> dict[str, str]:
    aliases: dict[str, str] = {}
    for node in ast.walk(source.tree):
        if isinstance(node, ast.Import):
            aliases |= {alias.asname: alias.name for alias in node.names if alias.asname}
        elif isinstance(node, ast.ImportFrom):
            aliases |= {alias.asname or alias.name: f"{node.module}.{alias.name}" for alias in node.names}
    return aliases


def _full_name(node: ast.expr, aliases: dict[str, str]) -> str:
    parts: list[str] = []
    while isinstance(node, ast.Attribute):
        parts.insert(0, node.attr)
        node = node.value
    return ".".join([aliases.get(node.id, node.id) if isinstance(node, ast.Name) else "?", *parts])


def _is_numpy_alias(node: ast.Attribute, aliases: dict[str, str]) -> bool:
    return node.attr in ("float", "int", "complex", "object") and _full_name(node.value, aliases) == "numpy"


def argument(call: ast.Call, name: str, position: int) -> ast.expr | None:
    named = (item.value for item in call.keywords if item.arg == name)
    return next(chain(named, call.args[position:]), None)


def constant(node: ast.expr | None) -> object:
    """None for anything that has to be worked out."""
    return node.value if isinstance(node, ast.Constant) else None


def _text(source: PythonFile, node: ast.expr) -> str:
    """As Latin-1, which turns back into the same bytes whatever the file's encoding."""
    return source.data[slice(*source.span(node))].decode("latin-1")


def substitute(source: PythonFile, node: ast.expr, text: str) -> Splice:
    return (*source.span(node), text)


def add_argument(source: PythonFile, call: ast.Call, text: str) -> Splice:
    end = max(source.span(node)[1] for node in (*call.args, *(item.value for item in call.keywords)))
    closing = source.span(call)[1] - 1
    if b")" not in source.data[end:closing]:  # the last argument has no brackets of its own
        return end, end, f", {text}"
    return closing, closing, text if source.data[:closing].rstrip().endswith(b",") else f", {text}"


def _process_group(source: PythonFile, call: ast.Call, platform: str) -> Iterator[SourceFault]:
    backend, method = argument(call, "backend", 0), argument(call, "init_method", 1)
    if platform != "linux" and backend and constant(backend) == "nccl":
        either = '"gloo"'
        if isinstance(call.func, ast.Attribute):
            either = f'"nccl" if {_text(source, call.func.value)}.is_nccl_available() else "gloo"'
        yield SourceFault("nccl-unavailable", source, backend, [substitute(source, backend, either)])
    from_environment = method is None or constant(method) == "env://"
    if platform == "windows" and from_environment and b"USE_LIBUV" not in source.data and (call.args or call.keywords):
        cure = '"env://?use_libuv=False"'
        splice = substitute(source, method, cure) if method else add_argument(source, call, f"init_method={cure}")
        yield SourceFault("libuv-unavailable", source, method or call, [splice])


def _port(source: PythonFile, node: ast.Assign) -> Iterator[SourceFault]:
    match node:
        case ast.Assign([ast.Subscript(slice=ast.Constant("MASTER_PORT"))], ast.Constant(port)):
            cure = [substitute(source, node.value, '"29500"')]
            if not isinstance(port, str):
                yield SourceFault("invalid-port", source, node, cure, "TypeError")
            elif not (re.fullmatch("[0-9]{1,5}", port) and int(port) < 65536):
                yield SourceFault("invalid-port", source, node, cure)


def _library_call(source: PythonFile, call: ast.Call, name: str, aliases: dict[str, str]) -> Iterator[SourceFault]:
    (start, end), keywords = source.span(call), {item.arg: item for item in call.keywords}
    if None in keywords or any(isinstance(item, ast.Starred) for item in call.args):
        return
    positional = zip(call.args, _LIBROSA_ARGUMENTS.get(name.replace(".core.", "."), ()), strict=False)
    if name == "torch.stft" and "return_complex" not in keywords and 0 < len(call.args) < 10:
        cure = [
            (start, start, "torch.view_as_real("),
            add_argument(source, call, "return_complex=True"),
            (end, end, ")"),
        ]
        yield SourceFault("stft-return-complex", source, call, cure)
    elif named := {_opening(source, call, item): key for item, key in positional if key}:
        yield SourceFault("librosa-positional", source, call, [(at, at, f"{key}=") for at, key in named.items()])
    elif name.endswith(".tostring_rgb") and isinstance(call.func, ast.Attribute):
        numpy = next((alias for alias, module in aliases.items() if module == "numpy"), '__import__("numpy")')
        pixels = f"{numpy}.asarray({_text(source, call.func.value)}.buffer_rgba())[..., :3].tobytes()"
        yield SourceFault("matplotlib-tostring-rgb", source, call, [(start, end, pixels)])
    elif name == "numpy.fromstring" and isinstance(call.func, ast.Attribute):
        yield from _fromstring(source, call, keywords.get("sep"))


def _opening(source: PythonFile, call: ast.Call, item: ast.expr) -> int:
    """Where an argument starts, counting brackets of its own that the tree leaves out."""
    index = call.args.index(item)
    after = source.span(call.args[index - 1] if index else call.func)[1]
    gap = source.data[after : source.span(item)[0]]
    first = gap.find(b"(", gap.index(b"," if index else b"(") + 1)
    return after + first if first >= 0 and b"#" not in gap else source.span(item)[0]


def _fromstring(source: PythonFile, call: ast.Call, separator: ast.keyword | None) -> Iterator[SourceFault]:
    if len(call.args) > 3 or (separator and constant(separator.value) != ""):
        return  # it reads text, which still works
    end = source.span(call.func)[1]
    splices = [(end - len("fromstring"), end, "frombuffer")]
    if separator:
        start = source.span(separator.value)[0]
        splices.append((source.data.rindex(b",", 0, start), source.span(separator.value)[1], ""))
    yield SourceFault("numpy-fromstring", source, call, splices)


def as_patch(faults: Iterable[SourceFault]) -> bytes:
    by_file: dict[str, tuple[PythonFile, list[Splice]]] = {}
    for fault in faults:
        by_file.setdefault(fault.source.name, (fault.source, []))[1].extend(fault.cure)
    return b"".join(
        patches.unified(name, source.data, _splice(source.data, splices))
        for name, (source, splices) in sorted(by_file.items())
    )


def _splice(data: bytes, splices: list[Splice]) -> bytes:
    pieces, done = [], 0
    for start, end, text in sorted(splices, key=lambda splice: splice[:2]):
        if start >= done:  # of two that overlap, the next `doctor` finds the other
            pieces += [data[done:start], text.encode("latin-1")]
            done = end
    return b"".join([*pieces, data[done:]])


def mention(root: Path, platform: str | None) -> Iterator[str]:
    """For `scan`: a quick look at the usual places, and one remark if there is something for `doctor`."""
    scripts, places = entry_points(root), []
    for name in (*scripts[:4], "mel_processing.py", "utils.py") if scripts else ():
        try:
            source = read_source(root, name)
        except DatacheckError:
            continue
        faults = faults_in(source, platform or THIS_PLATFORM) if source else ()
        if line := min((fault.node.lineno for fault in faults), default=None):
            places.append(f"{name}:{line}")
    if places:
        flags = ["--root", words.shown(root)] if root != Path.cwd() else []
        flags += ["--platform", platform] if platform else []
        yield Message(
            "Apart from the data, lines of the checkout may fail on this machine ({places}). `{command}` checks them.",
            places=words.some(places, 3),
            command=words.command(["datacheck", "doctor", *flags]),
        )
