"""Style vectors. Before it opens a list, the script averages every .npy under wavs, be it listed or not."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.messages import Message, as_sentence, phrases, sentences
from tts_datacheck.rules import batches, features
from tts_datacheck.rules.wording import advise_run
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.kit import AT_START, Crash, Step, crashes, damages

WAVS = "wavs"
STYLE = kit.Feature("style", "style vector (.wav.npy)", "style_gen.py", lambda path: path + ".npy")
_MISFIT = (kit.rank(STYLE.name) != 1) | (kit.dimension(STYLE.name, 0) != 256)
OTHER_SIZE = STYLE.wrong_shape("[256]", _MISFIT)
NO_ARRAYS = Crash("ValueError", AT_START, says="need at least one array to concatenate", inside=r"default_style\.py")
_MIXED = Crash("ValueError", AT_START, says="all the input array", inside=r"default_style\.py")
_EITHER = "It averages every .npy file there, whether or not a list names it."
_LOST_ROWS = "The text step drops each row of esd.list whose file it does not find, and succeeds even if none is left"
_NO_VECTOR = replace(
    features.missing_step(Path(WAVS), STYLE.step, True),
    general=phrases(
        " ",
        (
            Message("There is no style vector under wavs: {step} failed, or the lists are empty.", step=STYLE.step),
            _LOST_ROWS,
        ),
    ),
    advice=Message(
        "Scan esd.list, whose names must count from wavs and end in .wav. Then run {step} again.", step=STYLE.step
    ),
)


def _repair_list(home: Path | None) -> Message:
    command = words.command(["datacheck", "fix", words.shown(home / "esd.list") if home else "esd.list"])
    return sentences(
        as_sentence(_LOST_ROWS), Message("`{command}` finds out why, and corrects the names.", command=command)
    )


def nothing_listed(home: Path | None) -> Step:
    def advice(rows: pl.DataFrame) -> str:
        return "Cure what leaves the rows out." if rows.height else _repair_list(home)

    check = replace(batches.no_row_left("No row reaches a batch", ""), advice=advice)
    return damages(check, "Every epoch has 0 steps, and the trainer saves a final model with no error.")


def folder_step(home: Path | None) -> Step:
    declared = (crashes(_NO_VECTOR, NO_ARRAYS), crashes(OTHER_SIZE, _MIXED))
    return kit.Computed(lambda state: _check_folder(state, home), declared)


def _check_folder(state: kit.Walk, home: Path | None) -> None:
    if home is None or state.prober is None:
        return state.follow(
            [kit.unchecked("The style vectors that are averaged, as no wavs folder lies beside the list")]
        )
    folder = home / WAVS
    files = pl.DataFrame({"file": [path.as_posix() for path in folder.rglob("*.npy")]}, {"file": pl.String})
    if files.is_empty():
        advice = advise_run(STYLE.step)
        advice = advice if state.rows.height else _repair_list(home)
        summary = Message("{folder} holds no style vector", folder=words.shown(folder))
        return state.meet(crashes(replace(_NO_VECTOR, summary=summary, advice=advice, file=folder), NO_ARRAYS))
    files = state.prober.feature(files, STYLE.name, pl.col("file"))
    misfits = files.filter(_MISFIT & (pl.col("style_shape").drop_nulls().n_unique() > 1))
    faults = [("Files under {folder} have another shape than [256]: {names}", misfits, _MIXED)]
    for (exception,), broken in files.drop_nulls("style_error").group_by("style_error", maintain_order=True):
        faults.append(("Files under {folder} cannot be loaded: {names}", broken, Crash(str(exception), AT_START)))
    for template, faulty, raises in faults:
        names = words.some(map(words.shown, faulty["file"]), 3)
        check = features.stray_files(
            Message(template, folder=words.shown(folder), names=names), STYLE.step, faulty.height > 0
        )
        state.meet(crashes(replace(check, file=folder), raises, _EITHER))
    return None
