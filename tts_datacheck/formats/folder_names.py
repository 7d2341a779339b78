"""What the names of a set's folders say of its clips: who speaks, and which are for validation."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import dropwhile, filterfalse
from pathlib import Path

import polars as pl

from tts_datacheck.core import languages
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.options import ScanOptions
from tts_datacheck.core.results import TRAIN, VALIDATION, Check
from tts_datacheck.formats.paths import shared_start
from tts_datacheck.formats.placement import TRAINING_NAME, VALIDATION_NAME
from tts_datacheck.rules.speakers import unsure_speakers

HOLDS_CLIPS = re.compile(r"(?i)(wav|wave|audio|clip|flac|mp3)s?([-_ ]?(\d+k?(hz)?|files|silence|trimmed))*")
_SESSION = re.compile(r"(?i)(day|session|chapter|part|take|episode|disc|track|song|book)[-_ ]?\d+|\d{4}-\d\d-\d\d")
_MOOD = re.compile(r"(?i)neutral|normal|happy|sad|angry|surprised?|fear(ful)?|disgust(ed)?|calm|excited|whisper(ing)?")
_SEX = re.compile(r"(?i)(fe)?males?|(wo)?men")
_LANGUAGE_NAME = re.compile(
    r"(?i)english|chinese|mandarin|cantonese|japanese|korean|german|french|spanish|italian|portuguese|russian"
    r"|中文|英[文语語]|日[文语]|日本語"
)
_GROUP = re.compile(
    "|".join(item.pattern.removeprefix("(?i)") for item in (languages.USUAL_CODE, _SEX, _LANGUAGE_NAME)), re.IGNORECASE
)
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
_COUNTED = re.compile(r"(\D{2,}?)[-_ (]*((\d\d?|20\d\d)\)?)?")
_PERSON = re.compile(
    r"speaker|spkr?|sp|singer|voice|person|actor|reader|narrator|user|char(acter)?|(fe)?male|(wo)?man|girl|boy|child|id"
    r"|participant|subject|talker|student|informant|说话人|角色|話者"
)
_ROLE = re.compile(rf"{_PERSON.pattern}|host|guest|interviewe[er]|caller|agent|left|right|channel|[a-z]")
_YEAR = re.compile(r"20[0-3]\d")
_RATE = re.compile(r"(?i)(wavs?|flac|sr)?[-_ ]?(\d\d([._]\d+)?k(hz)?|\d\d[01][05]0(hz)?)([-_ ]?\d\dbit)?")
_NUMBERED = re.compile(r"(\D*)(\d+)\)?")
_SPLIT_WORD = re.compile(r"(?i)(?:^|[-_ ])(train(?:ing)?|val(?:id|idation)?|dev|eval|test)(?:set)?(?=$|[-_ ])")
_ALSO_NAMES = ("Dev", "Val")

Folders = tuple[str, ...]


def folders_of(files: Iterable[str | Path], top: Path) -> list[Folders]:
    return [Path(path).relative_to(top).parts[:-1] for path in files]


def speakers_of(folders: Sequence[Sequence[str]]) -> list[str | None]:
    """For each file's folders, the first name in which the files differ. `wavs`, `day1` and `train` are no names."""
    return _first_differing(_without_groups(_names(folders)))


def speakers_in(top: Path, folders: Sequence[Sequence[str]], level: int | None = None) -> list[str | None]:
    """At the level that the user named, or else as `speakers_of`.

    Clips that make up much of `top` itself bear its name. Mere strays have no speaker.
    """
    if level and level > (deepest := max(map(len, folders), default=level)):
        raise DatacheckError(
            "--speaker-level {level} is deeper than the folders go, which is {deepest}.", level=level, deepest=deepest
        )
    speakers = _speakers_at(level, folders) if level else speakers_of(folders)
    return [name or top.name for name in speakers] if _has_own_clips(speakers) else speakers


def _speakers_at(level: int, folders: Sequence[Sequence[str]]) -> list[str | None]:
    """A clip that lies less deep, or in a `wavs` there, goes by the folder above."""
    parts = _split_words(folders)
    above = ([parts[name][0] if name in parts else name for name in own[:level]] for own in folders)
    paths = [tuple(name for name in own if not HOLDS_CLIPS.fullmatch(name)) for own in above]
    grouped = [own[-2:] if own[1:] and _GROUP.fullmatch(own[-2]) else own[-1:] for own in paths]
    return [own[0] if own else None for own in _below_groups(grouped)]


def speakers_by_level(top: Path, folders: Sequence[Sequence[str]]) -> dict[int, list[str]]:
    """The answers that the user can give: each level at which the folders name several people."""
    answers: dict[int, list[str]] = {}
    for level in range(1, max(map(len, folders), default=0) + 1):
        names = list(dict.fromkeys(filter(None, speakers_in(top, folders, level))))
        if len(names) > 1 and names not in answers.values():
            answers[level] = names
    return answers


def _has_own_clips(speakers: list[str | None]) -> bool:
    others = set(filter(None, speakers))
    return None in speakers and bool(others) and (len(others) == 1 or 2 * speakers.count(None) >= len(speakers))


def speaker_doubt(top: Path, folders: Sequence[Sequence[str]], options: ScanOptions) -> Check:
    owner = None if options.one_speaker or options.speaker_level else unsure_owner(top, folders)
    return unsure_speakers(owner, speakers_by_level(top, folders) if owner else {})


def unsure_owner(top: Path, folders: Sequence[Sequence[str]]) -> str | None:
    """The folder whose subfolders may all be one person's, if there is one.

    Those of `top`, or of a collection, are speakers by convention, unless their names speak against it.
    """
    if _has_own_clips(speakers_of(folders)) or _has_unpaired_split_names(folders) or _has_roles_in_sessions(folders):
        return top.name
    with_groups = _names(folders)
    if (shared := _in_several_groups(with_groups)) and not _are_counted_by_sex(shared, with_groups):
        return top.name  # one person in two languages, or two?
    if _may_be_named_for_a_language(with_groups):
        return top.name
    names = list(set(filter(None, _without_groups(with_groups))))
    if len(names) < 2:
        return None
    level = shared_start(names)
    owner = names[0][level - 1] if level else top.name
    labels = set(filter(None, _first_differing(names)))
    if not _may_be_people(labels) or _hold_people(names, level):
        return owner
    return owner if level and not (_COLLECTION.fullmatch(owner) or _GROUP.fullmatch(owner)) else None


def _may_be_named_for_a_language(paths: list[Folders]) -> bool:
    """As `German/01` is beside `Maria/01`. Numbers under `English` may be people, or one person's takes."""
    level = shared_start(filter(None, set(paths)))
    inside = [own[level + 1] for own in set(paths) if own[level + 1 :] and _LANGUAGE_NAME.fullmatch(own[level])]
    are_all_groups = all(_GROUP.fullmatch(own[level]) for own in set(paths) if own[level:])
    return bool(inside) and (not are_all_groups or any(map(_NUMBERED.fullmatch, inside)))


def _are_counted_by_sex(names: list[str], paths: list[Folders]) -> bool:
    level = shared_start(filter(None, set(paths)))
    groups = {name for own in set(paths) for name in own[level:] if _GROUP.fullmatch(name)}
    return all(map(_NUMBERED.fullmatch, names)) and all(map(_SEX.fullmatch, groups))


def _may_be_people(names: set[str]) -> bool:
    return not (_has_material(names) or _is_one_name_counted(names) or all(map(_YEAR.fullmatch, names)))


def _hold_people(paths: list[Folders], level: int) -> bool:
    """Whether the folders at this level may only sort people, as `home` does in `home/Ana` and `home/Bo`.

    So may `home` and `office`, if each has an `Ana`. Numbers under another number are LibriSpeech's chapters.
    """
    inside = defaultdict(set)
    for own in paths:
        for at in range(level + 1, len(own)):
            if not (own[at].isdecimal() and own[at - 1].isdecimal()):
                inside[own[:at]].add(own[at])
    people = {above: _people_among(names) for above, names in inside.items()}
    places = {(above[level], name) for above, names in people.items() for name in names}
    return any(len(names) > 1 for names in people.values()) or len(places) > len({name for _, name in places})


def _people_among(names: set[str]) -> set[str]:
    others = set(filterfalse(_describes_clips, names))
    return set() if not others or _has_material(others) or _counts_takes(others) else others


def _describes_clips(name: str) -> bool:
    is_language = _GROUP.fullmatch(name) and not _SEX.fullmatch(name)
    return bool(_is_material(_words(name)) or _RATE.fullmatch(name) or is_language)


def _has_roles_in_sessions(folders: Sequence[Sequence[str]]) -> bool:
    """The `speaker1` or `guest` of one session need not be that of the next."""
    sessions = defaultdict(set)
    for own, speaker in set(zip(_with_splits_apart(folders), speakers_of(folders), strict=True)):
        if speaker in own and is_role(speaker):
            sessions[speaker].add(tuple(filter(_SESSION.fullmatch, own[: own.index(speaker)])))
    return any(len(own) > 1 for own in sessions.values())


def is_role(name: str) -> bool:
    """A corpus's own numbers, as in `p225`, go beyond those that one session needs."""
    return all(map(_ROLE.fullmatch, _words(name))) and all(int(number) < 10 for number in re.findall(r"\d+", name))


def _counts_takes(names: set[str]) -> bool:
    """Takes start from 1 in each folder, as `01` or `ch1`. People's numbers run on."""
    numbered = [found for name in names if (found := _NUMBERED.fullmatch(name))]
    if len(numbered) < len(names) or len({found[1] for found in numbered}) > 1:
        return False
    stem = numbered[0][1]
    return min(int(found[2]) for found in numbered) <= 1 and (not stem or _is_one_name_counted(names))


def _first_differing(names: Sequence[Folders]) -> list[str | None]:
    level = shared_start(filter(None, set(names)))
    return [own[min(level, len(own) - 1)] if own else None for own in names]


def _words(name: str) -> set[str]:
    return {word.casefold() for word in _WORD.findall(name)}


def _is_material(words: set[str]) -> bool:
    return bool(words) and all(map(_MATERIAL.fullmatch, words))


def _has_material(names: set[str]) -> bool:
    """Whether one names only what was recorded: `old_takes`, or `ana_poems` beside `ana_news`. Not `Audiobook_Bo`."""
    words = [_words(name) for name in names]
    shared = set.intersection(*words)
    return any(_is_material(own) or _is_material(own - shared) for own in words)


def _is_one_name_counted(names: set[str]) -> bool:
    """Whether they are like `ana1` and `ana2`. Corpora number their people as `spk1`, `F2` or `jvs001`."""
    counted = [found for name in names if (found := _COUNTED.fullmatch(name))]
    stems = {found[1].casefold() for found in counted}
    if len(counted) < len(names) or len(stems) > 1 or not any(found[2] for found in counted):
        return False
    return not any(map(_PERSON.fullmatch, _words(counted[0][1])))


def _names(folders: Sequence[Sequence[str]]) -> list[Folders]:
    """Of each file's folders, those that could be a person's."""
    folders = _with_splits_apart(folders)
    splits = _split_folders(folders)
    named = {
        own: tuple(
            name for name in own if not (name in splits or HOLDS_CLIPS.fullmatch(name) or _SESSION.fullmatch(name))
        )
        for own in set(map(tuple, folders))
    }
    plain = _without_moods(set(named.values()))
    return [plain[named[tuple(own)]] for own in folders]


def _without_moods(paths: set[Folders]) -> dict[Folders, Folders]:
    """`Happy` is a mood among moods, and a name among names."""
    inside = defaultdict(set)
    for own in paths:
        for at, name in enumerate(own):
            inside[own[:at]].add(name)
    moody = {top for top, names in inside.items() if 2 * sum(1 for name in names if _MOOD.fullmatch(name)) > len(names)}
    return {own: tuple(name for at, name in enumerate(own) if own[:at] not in moody) for own in paths}


def _without_groups(paths: list[Folders]) -> list[Folders]:
    level = shared_start(filter(None, set(paths)))
    below = _below_groups([own[level:] for own in paths])
    return [(*own[:level], *rest) for own, rest in zip(paths, below, strict=True)]


def _below_groups(paths: list[Folders]) -> list[Folders]:
    """`female` or `en` is a speaker only if it holds no others, and a part of the name if `male` has a `01` too."""
    parted = {own: _part_at_groups(own) for own in set(paths)}
    if not any(map(_NUMBERED.fullmatch, _in_several_groups(paths))):
        return [parted[own][1] for own in paths]
    joined = {own: ("_".join((*groups, names[0])), *names[1:]) for own, (groups, names) in parted.items() if own}
    return [joined.get(own, ()) for own in paths]


def _part_at_groups(own: Folders) -> tuple[Folders, Folders]:
    names = tuple(dropwhile(_GROUP.fullmatch, own)) or own
    return own[: len(own) - len(names)], names


def _in_several_groups(paths: list[Folders]) -> list[str]:
    distinct = set(filter(None, paths))
    level = shared_start(distinct)
    places = {(groups, names[0]) for groups, names in (_part_at_groups(own[level:]) for own in distinct) if names}
    return [name for name, count in Counter(name for _, name in places).items() if count > 1]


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


def _split_words(folders: Sequence[Sequence[str]]) -> dict[str, Folders]:
    """Names such as `Ana_train` and `test_wavs`, each in its two parts.

    `Crash test` is none: it has no sibling of the other kind, and no folder is named `Crash`.
    """
    places = {item for own in folders for item in enumerate(own)}
    names = {name for _, name in places}
    parts = {place: own for place in places if (own := _part_at_split(place[1]))}
    rests = Counter(rest for rest, _ in set(parts.values()))
    kinds = Counter(depth for depth, _ in {(depth, _is_training(word)) for (depth, _), (_, word) in parts.items()})
    paired = {depth for (depth, _), (rest, _) in parts.items() if rest in names}  # as `Ana_test` beside `Ana`
    return {
        name: (rest, word)
        for (depth, name), (rest, word) in parts.items()
        if rest in names or kinds[depth] > 1 or depth in paired
        if rest in names or rests[rest] > 1 or name not in (f"{first} {rest}" for first in _ALSO_NAMES)
        if not (_is_training(name) or VALIDATION_NAME.fullmatch(name))
    }


def _part_at_split(name: str) -> tuple[str, str] | None:
    """The rest, and the split's word. In `Dev Patel_test` that is not the first name."""
    found = min(_SPLIT_WORD.finditer(name), key=lambda word: word[1] in _ALSO_NAMES, default=None)
    return ((name[: found.start()] + name[found.end() :]).strip("-_ "), found[1].lower()) if found else None


def split_in_names(names: Iterable[str]) -> str | None:
    """Of a shard, a list or a set: `train-00000-of-00004`, `cuts_dev.jsonl` or `test.clean`, but not `Crash test`."""
    splits = {TRAIN if _is_training(word) else VALIDATION for word in filter(None, map(split_word, names))}
    return next((split for split in (VALIDATION, TRAIN) if split in splits), None)


def split_word(name: str) -> str | None:
    word = _SPLIT_WORD.search(name.replace(".", "-").replace(" ", ""))
    return word[1] if word and word[1] not in _ALSO_NAMES else None


def without_split(name: str) -> str:
    return _SPLIT_WORD.sub("", name).strip("-_") if split_word(name) else name


def _is_training(name: str) -> bool:
    return bool(TRAINING_NAME.fullmatch(name))


def _has_unpaired_split_names(folders: Sequence[Sequence[str]]) -> bool:
    """`Ana_test` beside `Ana_train` is Ana's. What is left of `test_unseen` may be nobody."""
    parts = _split_words(folders)
    trained = {rest: name for name, (rest, word) in parts.items() if _is_training(word)}
    held_out = {rest for rest, word in parts.values() if not _is_training(word)}
    people = {rest for rest, name in trained.items() if rest in held_out or name.startswith(rest)}  # as `Bo_train`
    known = people.union(*folders)
    return any(rest not in known and not HOLDS_CLIPS.fullmatch(rest) for rest, _ in parts.values())


def _with_splits_apart(folders: Sequence[Sequence[str]]) -> list[Folders]:
    parts = _split_words(folders)
    return [tuple(part for name in own for part in parts.get(name, (name,))) for own in folders]


def splits_of(folders: Sequence[Sequence[str]]) -> list[str | None]:
    """A folder named `test` holds validation clips only if there are others to train on, be it those of `dev`."""
    folders = _with_splits_apart(folders)
    held_out = set(filter(VALIDATION_NAME.fullmatch, _split_folders(folders)))
    for names in (held_out, {name for name in held_out if name.lower().startswith("test")}):
        named = [next((name for name in own if name in names), None) for own in folders]
        if None in named:
            return named
    return [None] * len(folders)
