"""What the names of a set's folders say of its clips: who speaks, and which are for validation."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import dropwhile
from pathlib import Path

import polars as pl

from tts_datacheck.core import languages
from tts_datacheck.core.results import VALIDATION
from tts_datacheck.formats.paths import shared_start
from tts_datacheck.formats.placement import TRAINING_NAME, VALIDATION_NAME

HOLDS_CLIPS = re.compile(r"(?i)(wav|wave|audio|clip|flac|mp3)s?([-_ ]?(\d+k?(hz)?|files|silence|trimmed))*")
_SESSION = re.compile(r"(?i)(day|session|chapter|part|take|episode|disc|track|song|book)[-_ ]?\d+|\d{4}-\d\d-\d\d")
_MOOD = re.compile(r"(?i)neutral|normal|happy|sad|angry|surprised?|fear(ful)?|disgust(ed)?|calm|excited|whisper(ing)?")
_GROUP = re.compile(rf"{languages.USUAL_CODE.pattern}|(fe)?males?|(wo)?men")
_COLLECTION = re.compile(
    r"(?i)(my|raw|all|the)?[-_ ]?(data|datasets?|speakers|singers|voices|recordings|speech|raw|set|all|input|output"
    r"|sliced|samples|sounds|数据集?|データ)([-_ ]?(raw|\d+k?))?|.*(corpus|vctk|libri(tts|speech)|aishell|语料).*"
)
_MATERIAL = re.compile(
    r"(poem|poetry|news|song|sung|singing|spoken|speech|talk(ing)?|stor(y|ies)|novel|book|audiobook|interview|podcast"
    r"|stream|video|youtube|movie|game|lecture|lesson|reading|dialogue|line|sentence|word|take|rec|recording|batch|vocal"
    r"|mic|studio|phone|old|new|extra|more|other|misc|final|backup|copy|good|bad|long|short|clean(ed)?|noisy|denoised"
    r"|raw|original|processed|edited|gedichte|nachrichten|lieder|poème|chanson|poema|noticia|canciones|livre|libro|livro)s?"
    r"|стихи|новости|песни|книги|речь|唱歌|歌曲?|歌声|说话|朗读|对话|台词|直播|干声|语音|新闻|故事|[新旧]的?|降噪|朗読|会話|配信"
    r"|台詞|セリフ|歌唱|노래|낭독|대화|대사"
)
_WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])")
_COUNTED = re.compile(r"(\D{3,}?)[-_ (]*(\d\d?\)?)?")
_PERSON = re.compile(
    r"(?i).*(speaker|spkr?|singer|voice|person|actor|reader|narrator|user|char(acter)?|male|man|girl|boy|child|说话人|角色|話者)"
)
_ALSO_NAMES = ("Dev", "Val")

Folders = tuple[str, ...]


def folders_of(files: Iterable[str | Path], top: Path) -> list[Folders]:
    return [Path(path).relative_to(top).parts[:-1] for path in files]


def speakers_of(folders: Sequence[Sequence[str]]) -> list[str | None]:
    """For each file's folders, the first name in which the files differ. `wavs`, `day1` and `train` are no names."""
    names = _names(folders)
    below = _below_material(set(names))
    return _first_differing([below[own] for own in names])


def unsure_owner(top: Path, folders: Sequence[Sequence[str]]) -> str | None:
    """The one folder that holds all the speakers, unless it is named as a collection. It may be the only speaker.

    The subfolders of `top` are speakers by convention, so it counts only if their names speak against that.
    """
    names = list(set(filter(None, _names(folders))))
    if len(set(speakers_of(names))) < 2:
        return None
    level = shared_start(names)
    owner = names[0][level - 1] if level else top.name
    labels = set(filter(None, _first_differing(names)))
    if _name_material(labels) or _count_one_name(labels):
        return owner
    return owner if level and not _COLLECTION.fullmatch(owner) else None


def _first_differing(names: Sequence[Folders]) -> list[str | None]:
    level = shared_start(filter(None, set(names)))
    return [own[min(level, len(own) - 1)] if own else None for own in names]


def _words(name: str) -> set[str]:
    return {word.casefold() for word in _WORD.findall(name)}


def _is_material(words: set[str]) -> bool:
    return bool(words) and all(map(_MATERIAL.fullmatch, words))


def _name_material(names: set[str]) -> bool:
    """`old_takes` does, and so does `ana_poems` beside `ana_news`. `Audiobook_Bo` names Bo."""
    words = [_words(name) for name in names]
    shared = set.intersection(*words)
    return any(_is_material(own) or _is_material(own - shared) for own in words)


def _count_one_name(names: set[str]) -> bool:
    """As `ana1` and `ana2` do. `spk1`, `F2` and `jvs001` are how corpora number people."""
    stems = {found[1].casefold() if (found := _COUNTED.fullmatch(name)) else None for name in names}
    stem = stems.pop()
    return not stems and stem is not None and not _PERSON.fullmatch(stem) and any(re.search(r"\d", n) for n in names)


def _names(folders: Sequence[Sequence[str]]) -> list[Folders]:
    """Of each file's folders, those that could be a person's."""
    splits = _split_folders(folders)
    named = {
        own: tuple(
            name for name in own if not (name in splits or HOLDS_CLIPS.fullmatch(name) or _SESSION.fullmatch(name))
        )
        for own in set(map(tuple, folders))
    }
    below = _below_groups(_without_moods(set(named.values())))
    return [below[named[tuple(own)]] for own in folders]


def _without_moods(paths: set[Folders]) -> dict[Folders, Folders]:
    """`Happy` is a mood among moods, and a name among names."""
    moody = _holding_mostly(paths, _MOOD.fullmatch)
    return {own: tuple(name for at, name in enumerate(own) if own[:at] not in moody) for own in paths}


def _below_material(paths: set[Folders]) -> dict[Folders, Folders]:
    """`clean/Ana` and `noisy/Ana` are Ana's. `Song` among surnames is one more."""

    def is_material(name: str) -> bool:
        return _is_material(_words(name))

    tops = _holding_mostly(paths, is_material)
    return {
        own: (*(name for at, name in enumerate(own[:-1]) if not (own[:at] in tops and is_material(name))), *own[-1:])
        for own in paths
    }


def _holding_mostly(paths: set[Folders], fits: Callable[[str], object]) -> set[Folders]:
    inside = defaultdict(set)
    for own in paths:
        for at, name in enumerate(own):
            inside[own[:at]].add(name)
    return {top for top, names in inside.items() if 2 * len(list(filter(fits, names))) > len(names)}


def _below_groups(paths: dict[Folders, Folders]) -> dict[Folders, Folders]:
    """`female` or `en` is a speaker only if it holds no others, and a part of the name if `male` has a `01` too."""
    below = {own: tuple(dropwhile(_GROUP.fullmatch, names)) or names for own, names in paths.items()}
    whole = {own: paths[own][: len(paths[own]) - len(names) + 1] for own, names in below.items()}
    if len({names[-1:] for names in whole.values()}) == len(set(whole.values())):
        return below
    return {own: ("_".join(whole[own]), *names[1:]) if names else () for own, names in below.items()}


def with_split_of_folders(rows: pl.DataFrame) -> pl.DataFrame:
    """For a list that names no split: its clips lie under both a `train` and a `test`."""
    if rows["listed_split"].count() or not rows["audio"].str.contains(f"/({TRAINING_NAME.pattern})/").any():
        return rows
    folders = rows["audio"].str.replace("/[^/]*$", "")
    known = {folder: folder.split("/") for folder in folders.drop_nulls().unique()}
    level = shared_start(known.values())
    own = [names[level:] for names in known.values()]
    if not any(TRAINING_NAME.fullmatch(name) for names in own for name in names):
        return rows
    held_out = [folder for folder, split in zip(known, splits_of(own), strict=True) if split]
    return rows.with_columns(listed_split=pl.when(folders.is_in(held_out)).then(pl.lit(VALIDATION)))


def _split_folders(folders: Sequence[Sequence[str]]) -> set[str]:
    names = {name for own in folders for name in own}
    training = set(filter(TRAINING_NAME.fullmatch, names))
    return training | set(filter(VALIDATION_NAME.fullmatch, names)).difference(() if training else _ALSO_NAMES)


def splits_of(folders: Sequence[Sequence[str]]) -> list[str | None]:
    """A folder named `test` holds validation clips only if there are others to train on."""
    held_out = set(filter(VALIDATION_NAME.fullmatch, _split_folders(folders)))
    named = [next((name for name in own if name in held_out), None) for own in folders]
    return named if None in named else [None] * len(named)
