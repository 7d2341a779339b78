"""The folder of a run: a name that no other set has, and the steps that put its first files there."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import xxhash

from tts_datacheck.core.messages import Message
from tts_datacheck.formats.base import Context
from tts_datacheck.trainers.checkpoints import expect, find

Command = tuple[str, ...]
_LIST = "data.training_files"
# They hold no quotes, which each shell would want spelt in its own way.
_COPY = (
    "import filecmp,glob,os,shutil,sys;a,b,*rest=sys.argv[1:];{guard}"
    "os.makedirs(os.path.dirname(os.path.abspath(b)),exist_ok=True);shutil.copyfile(a,b)"
)
_IF_ABSENT = "os.path.exists(b) and sys.exit();"
_IF_ALONE = "os.path.exists(b) and filecmp.cmp(a,b,False) and sys.exit();glob.glob(rest[0]) and sys.exit(rest[1]);"
_SET = (
    "import json,pathlib,sys;_,p,*v=sys.argv;p=pathlib.Path(p);c=json.loads(p.read_bytes());"
    "[c.setdefault(t,{}).update({k:int(n)}) for t,k,n in"
    " zip(v[::3],v[1::3],v[2::3])];p.write_text(json.dumps(c,indent=2))"
)
_KEEP_LISTS = (
    "import json,pathlib,shutil,sys;a,b,table,*keys=sys.argv[1:];b=pathlib.Path(b);"
    "b.parent.mkdir(parents=True,exist_ok=True);c=json.load(open(a));"
    "c[table].update({k:shutil.copy(c[table][k],b.parent) for k in keys});b.write_text(json.dumps(c,indent=2))"
)


def name(context: Context, stem: str = "my_voice") -> str:
    """The same for each repair of a set. Another --checkpoint gets another, or the earlier run would be resumed."""
    start = find.existing(find.named(context))
    listed = context.target or (context.config and context.config.path)
    marks = (context.set_id or str(listed), start and (start.parent.name, start.name, os.path.getsize(start)))
    return f"{stem}-{xxhash.xxh32_hexdigest(ascii(marks).encode())[:6]}"


def may_resume(context: Context) -> bool:
    """Whether a run that lies in the trainer's folder can be this set's, and is the one to go on with."""
    listed = context.resolve(context.given(_LIST))
    is_ours = context.source_format or (listed and listed.parent == context.destination)  # each set has that name
    return context.knows_root and not (is_ours or find.named(context))


def in_logs(context: Context, *keys: str) -> Path | None:
    """A folder in logs/ is this set's unless its copy of the config names another list, or differs in `keys`."""
    if context.config is None:
        return None
    if context.config.path.parent.parent.name == "logs":
        return context.config.path.parent
    folders = list(_own_folders(context, (_LIST, *keys)))
    return folders[0] if len(folders) == 1 else None


def _own_folders(context: Context, keys: tuple[str, ...]) -> Iterator[Path]:
    for folder in {path.parent for path in context.root.glob("logs/*/G_*.pth")}:
        copy = folder / "config.json"
        is_given = (expect.config_value(copy, key) == context.given(key) for key in keys)
        is_users = not re.match("my_voice-", folder.name)
        is_alike = all(is_given) if os.path.exists(copy) else is_users
        if is_alike or (is_users and folder.name in context.last_command and _names_a_repair(context, copy)):
            yield folder


def _names_a_repair(context: Context, config: Path) -> bool:
    """As a run's config does, once it has trained on one."""
    listed = context.resolve(expect.config_value(config, _LIST))
    return listed is not None and listed.is_relative_to(context.out)


def name_in_logs(context: Context, *keys: str) -> str:
    earlier = in_logs(context, *keys) if may_resume(context) else None
    return earlier.name if earlier else name(context)


def copying(source: str, place: str, guard: str = "") -> Command:
    """A command for any system, for a trainer that loads only what lies in its run's folder."""
    return ("python", "-c", _COPY.format(guard=guard), source, place)


def seeding(source: str, place: str) -> Command:
    """A copy that replaces nothing, so it is safe in a run that has trained."""
    return copying(source, place, _IF_ABSENT)


def seeding_alone(source: str, place: str, others: str) -> Command:
    """For a run whose name is not ours to choose. It stops if `others`, a pattern, finds another start's weights."""
    refusal = Message("Move {folder} away: it has another run.", folder=os.path.dirname(place))
    return (*copying(source, place, _IF_ALONE), others, str(refusal))


def starting(context: Context, folder: str, step: str = "0") -> tuple[Command, ...]:
    """For a trainer that resumes from its run's folder: --checkpoint goes there, with its discriminators."""
    files = find.with_partners(find.named(context)).items()
    return tuple(seeding(context.named(path), f"{folder}/{part}_{step}.pth") for part, path in files)


def editing(config: str, numbers: Mapping[str, int | None]) -> Command:
    """In a JSON config. Each key is a table's name and one of its keys."""
    values = (part for key, number in numbers.items() for part in (*key.split("."), str(number)))
    return ("python", "-c", _SET, config, *values)


def keeping_lists(config: str, folder: str) -> Command:
    """Preprocessing writes every set's config and lists to one place, so the run gets copies of its own."""
    return ("python", "-c", _KEEP_LISTS, config, f"{folder}/config.json", "data", "training_files", "validation_files")
