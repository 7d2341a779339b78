"""Speaker numbers and names."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.messages import Joined, Message, as_message, sentences
from tts_datacheck.core.results import Check, Edit
from tts_datacheck.rules.registry import rule
from tts_datacheck.rules.wording import commonest, quote, with_details

_SPEAKER = pl.col("speaker")
_ID = pl.col("speaker_id")
_RENUMBERS = "`datacheck fix` numbers the speakers, and writes down who is who."


@rule(title="speakers that are not numbers")
def speaker_not_a_number() -> Check:
    """The speaker column must hold a whole number, and holds a name or a number such as `1.0`."""
    where = _SPEAKER.is_not_null() & _ID.is_null()
    summary = "Speakers are not plain whole numbers"
    return Check(summary, _RENUMBERS, where, detail=quote("speaker"), particulars=commonest)


@rule()
def speaker_out_of_range(count: int, key: str) -> Check:
    """Speakers count from 0, so the largest number must be under the config's number of speakers."""
    summary = with_details("{key} is {count}, which leaves no room for speaker {details}", key=key, count=count)
    advice = Message("Number the speakers from 0 and raise {key}, as `datacheck fix` does.", key=key)
    return Check(summary, advice, ~_ID.is_between(0, count - 1), detail=_ID)


@rule()
def unknown_speaker(known: Collection[str], key: str) -> Check:
    """The speaker's name is not in the config's table. Letter case counts."""
    summary = with_details("The config's {key} has no speaker {details}", key=key)
    correct = Message("Correct the name, or add it to {key}, as `datacheck fix` does.", key=key)
    advice = sentences(correct, Message("It has: {names}.", names=words.some(known)) if known else "It has: nobody.")
    return Check(summary, advice, ~_SPEAKER.is_in(list(known)), detail=quote("speaker"), general_advice=correct)


@rule()
def missing_speaker(where: pl.Expr, what: str) -> Check:
    """The row does not say who speaks."""
    label = as_message(what)
    return Check(
        Message("Rows have no {label}", label=label), Message("Give every row its {label}.", label=label), where
    )


@rule()
def similar_speakers(groups: Sequence[Sequence[str]]) -> Check:
    """Speakers' names differ only in letter case or in spaces, and so make several voices of what is likely one."""
    names = words.some(Joined(" and ", (f'"{name}"' for name in group)) for group in groups)
    advice = "`datacheck fix` gives them one spelling. If they are different people, add --ignore similar-speakers."
    rarer = [name for group in groups for name in group[1:]]
    summary = "Speakers differ only in case or spaces"
    return Check(summary, advice, _SPEAKER.is_in(rarer), detail=quote("speaker"), particulars=names)


def choose_speaker(asked: str, names: Collection[str]) -> str:
    """The speaker that --speaker means. A name that no row has would leave nothing to train on."""
    if found := [asked] if asked in names else [name for name in names if _spelling(name) == _spelling(asked)]:
        return found[0]
    others = "It has no speakers to choose from."
    if len(names) > 1:
        others = Message("Its speakers are {names}.", names=words.some(names, 10))
    raise DatacheckError(sentences(Message("--speaker {name} is not in this set.", name=asked), others))


def refuse_both_answers(asked: str | None, is_one_speaker: bool) -> None:
    if asked and is_one_speaker:
        raise DatacheckError(
            "--speaker chooses among several speakers, but --one-speaker says that there is one. Give only one of"
            " the two."
        )


def _spelling(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def group_spellings(labels: pl.Series) -> list[list[str]]:
    """Groups of names, each with its commonest spelling first. Trainers read " 1" as the number that it is."""
    groups = defaultdict(list)
    counts = labels.drop_nulls().to_frame("name").group_by("name", maintain_order=True).len()
    for name in counts.sort("len", descending=True, maintain_order=True)["name"]:
        groups[_spelling(name)].append(name)
    return [group for key, group in groups.items() if group[1:] and not key.isdigit()]


@rule()
def unsure_speakers(owner: str | None, answers: Mapping[int, Sequence[str]]) -> Check:
    """The clips' subfolders could be people, or one person's books or takes. `fix` asks first."""
    summary = Message('The subfolders of "{owner}" may or may not be different people', owner=owner)
    levels = (
        Message("If the people are {names}, add --speaker-level {level}.", names=words.some(names, 4), level=level)
        for level, names in answers.items()
    )
    advice = sentences(
        "Who speaks?",
        *levels,
        "If it is all one person, add --one-speaker.",
        "If none of this fits, give each person one folder, side by side.",
    )
    return Check(summary, advice, owner is not None)


@rule()
def several_voices(names: Collection[str]) -> Check:
    """The set has several speakers, and the trainer learns only one voice. `fix` asks whose."""
    summary = Message("The trainer learns one voice, and the set has the speakers {names}", names=words.some(names, 10))
    advice = (
        "Whose voice should it learn? Name that person with --speaker, or add --one-speaker if they are one person."
    )
    return Check(summary, advice, len(names) > 1)


@rule(title="speakers that would be blended")
def speakers_ignored(key: str, applies: bool) -> Check:
    """The list has several speakers, but the config sets up a model for one."""
    where = _SPEAKER.drop_nulls().str.strip_chars().n_unique() > 1 if applies else False
    summary = Message("The list has several speakers, but {key} is 0", key=key)
    return Check(summary, Message("Set {key}, as `datacheck fix` does.", key=key), where, whole=True)


@rule(thresholds={"speaker_ratio": 10.0})
def speaker_imbalance(small: list[str], largest: str, ratio: float) -> Check:
    """A speaker has far less audio than another, and will be learnt less well."""
    others = words.some(small)
    summary = Message(
        "Speaker {name} has over {ratio:g} times the audio of {others}", name=largest, ratio=ratio, others=others
    )
    return Check(summary, "Record more of them, or expect their voices to be weaker.", bool(small))


@rule(title="too many speakers")
def speaker_count(names: Collection[str], key: str, count: int) -> Check:
    """The list names more speakers than the model is set up for. Letter case and spaces make another name."""
    listed = words.some(map(words.shortened, names))
    summary = Message(
        "The list names {count:,} speakers ({names}), but {key} is {value}",
        count=len(names),
        names=listed,
        value=count,
        key=key,
    )
    return Check(summary, advise_counting(key), edits=(Edit.of(key, len(names)),))


def advise_counting(key: str) -> str:
    return Message("Correct any misspelt names, then set {key} to their number, as `datacheck fix` does.", key=key)


@rule()
def text_taken_for_speaker(where: pl.Expr, edit: Edit) -> Check:
    """The list has a transcript in the column where the trainer looks for a speaker's name, as LJSpeech's does."""
    advice = Message("Add --{flag}, as the command from `datacheck fix` does.", flag=edit.key[-1])
    return Check("The second column is a transcript, and is taken for a speaker", advice, where, True, edits=(edit,))


@rule(title="misnamed speaker folders")
def speaker_folder(count: int, key: str, where: pl.Expr) -> Check:
    """The trainer takes a clip's speaker from the name of its folder, which must begin with a number from 1."""
    summary = Message(
        "Clips are not in a folder that is numbered from 1 to {count}, as {key} asks", count=count, key=key
    )
    general = Message("Clips are not in a folder that is numbered from 1 to {key}", key=key)
    return Check(summary, sentences("Name the folders 1, 2_ben and so on.", _RENUMBERS), where, general=general)
