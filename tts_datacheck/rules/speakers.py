"""Speaker numbers and names."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.results import Check, Edit
from tts_datacheck.rules.registry import rule
from tts_datacheck.rules.wording import FIX, quoted, with_details

_SPEAKER = pl.col("speaker")
_ID = pl.col("speaker_id")
_RENUMBERS = f"{FIX} numbers the speakers, and writes down who is who."


@rule()
def speaker_not_a_number() -> Check:
    """The speaker column must hold a whole number, and holds a name or a number such as `1.0`."""
    where = _SPEAKER.is_not_null() & _ID.is_null()
    return Check(with_details("Speakers are not plain whole numbers: {}"), _RENUMBERS, where, detail=quoted("speaker"))


@rule()
def speaker_out_of_range(count: int, key: str) -> Check:
    """Speakers count from 0, so the largest number must be under the config's number of speakers."""
    summary = with_details(f"{key} is {count}, which leaves no room for speaker {{}}")
    advice = f"Number the speakers from 0 and raise {key}, as {FIX} does."
    return Check(summary, advice, ~_ID.is_between(0, count - 1), detail=_ID)


@rule()
def unknown_speaker(known: Collection[str], key: str) -> Check:
    """The speaker's name is not in the config's table. Letter case counts."""
    summary = with_details(f"The config's {key} has no speaker {{}}")
    advice = f"Correct the name, or add it to {key}, as {FIX} does. It has: {words.some(known) or 'nobody'}."
    return Check(summary, advice, ~_SPEAKER.is_in(list(known)), detail=quoted("speaker"))


@rule()
def missing_speaker(where: pl.Expr, what: str) -> Check:
    """The row does not say who speaks."""
    return Check(f"Rows have no {what}", f"Give every row its {what}.", where)


@rule()
def similar_speakers(groups: Sequence[Sequence[str]]) -> Check:
    """Speakers' names differ only in letter case or in spaces, and so make several voices of what is likely one."""
    shown = words.some(" and ".join(f'"{name}"' for name in group) for group in groups)
    advice = f"{FIX} gives them one spelling. If they are different people, add --ignore similar-speakers."
    rarer = [name for group in groups for name in group[1:]]
    return Check(
        f"Speakers differ only in case or spaces: {shown}", advice, _SPEAKER.is_in(rarer), detail=quoted("speaker")
    )


def chosen(asked: str, names: Collection[str]) -> str:
    """The speaker that --speaker means. A name that no row has would leave nothing to train on."""
    if found := [asked] if asked in names else [name for name in names if _spelling(name) == _spelling(asked)]:
        return found[0]
    others = f"Its speakers are {words.some(names, 10)}." if len(names) > 1 else "It has no speakers to choose from."
    raise DatacheckError(f"--speaker {asked} is not in this set. {others}")


def refuse_both_answers(asked: str | None, is_one_speaker: bool) -> None:
    if asked and is_one_speaker:
        raise DatacheckError(
            "--speaker chooses among several speakers, but --one-speaker says that there is one. Give only one of"
            " the two."
        )


def _spelling(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def spelt_alike(labels: pl.Series) -> list[list[str]]:
    """Groups of names, each with its commonest spelling first. Trainers read " 1" as the number that it is."""
    groups = defaultdict(list)
    counts = labels.drop_nulls().to_frame("name").group_by("name", maintain_order=True).len()
    for name in counts.sort("len", descending=True, maintain_order=True)["name"]:
        groups[_spelling(name)].append(name)
    return [group for key, group in groups.items() if group[1:] and not key.isdigit()]


@rule()
def unsure_speakers(owner: str | None, names: Iterable[str]) -> Check:
    """The clips' subfolders could be people, or one person's books or takes. `fix` asks first."""
    inside = ("clips of its own" if name == owner else name for name in names)
    summary = f'The folder "{owner}" holds {words.some(inside, 3)}, which may or may not be different people'
    advice = "Are they? If so, add --ignore unsure-speakers. If not, add --one-speaker."
    return Check(summary, advice, owner is not None)


@rule()
def several_voices(names: Collection[str]) -> Check:
    """The set has several speakers, and the trainer learns only one voice. `fix` asks whose."""
    summary = f"The trainer learns one voice, and the set has the speakers {words.some(names, 10)}"
    advice = (
        "Whose voice should it learn? Name that person with --speaker, or add --one-speaker if they are one person."
    )
    return Check(summary, advice, len(names) > 1)


@rule()
def speakers_ignored(key: str, applies: bool) -> Check:
    """The list has several speakers, but the config sets up a model for one."""
    where = _SPEAKER.drop_nulls().str.strip_chars().n_unique() > 1 if applies else False
    return Check(f"The list has several speakers, but {key} is 0", f"Set {key}, as {FIX} does.", where, whole=True)


@rule(thresholds={"speaker_ratio": 10.0})
def speaker_imbalance(small: list[str], largest: str, ratio: float) -> Check:
    """A speaker has far less audio than another, and will be learnt less well."""
    summary = f"Speaker {largest} has over {ratio:g} times the audio of {words.some(small)}"
    return Check(summary, "Record more of them, or expect their voices to be weaker.", bool(small))


@rule()
def speaker_count(names: Collection[str], key: str, count: int) -> Check:
    """The list names more speakers than the model is set up for. Letter case and spaces make another name."""
    summary = (
        f"The list names {len(names):,} speakers ({words.some(map(words.shortened, names))}), but {key} is {count}"
    )
    advice = f"Correct any misspelt names, then set {key} to their number, as {FIX} does."
    return Check(summary, advice, edits=(Edit.of(key, len(names)),), general=f"The list has more speakers than {key}")


@rule()
def text_taken_for_speaker(where: pl.Expr, edit: Edit) -> Check:
    """The list has a transcript in the column where the trainer looks for a speaker's name, as LJSpeech's does."""
    advice = f"Add --{edit.key[-1]}, as the command from {FIX} does."
    return Check("The second column is a transcript, and is taken for a speaker", advice, where, True, edits=(edit,))


@rule()
def speaker_folder(count: int, key: str, where: pl.Expr) -> Check:
    """The trainer takes a clip's speaker from the name of its folder, which must begin with a number from 1."""
    summary = f"Clips are not in a folder that is numbered from 1 to {count}, as {key} asks"
    advice = f"Name the folders 1, 2_ben and so on. {_RENUMBERS}"
    return Check(summary, advice, where, general=f"Clips are not in a folder that is numbered from 1 to {key}")
