"""The form of a list: how it is saved, and how its lines are laid out."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from tts_datacheck.core import words
from tts_datacheck.core.messages import Joined, Message, Plural, as_message, sentences
from tts_datacheck.core.results import Check
from tts_datacheck.rules.registry import rule

FORM = pl.col("form")
_RAW = pl.col("raw").str.head(80)
_REWRITES = "`datacheck fix` writes the list without them."


@rule()
def missing_list(path: Path, key: str) -> Check:
    """A list that the config names is not there. Its path counts from the folder in which the trainer starts."""
    advice = "Check its path, or name the folder in which the trainer starts with --root."
    if key:
        advice = Message(
            "Correct {key} in the config, or name the folder in which the trainer starts with --root.", key=key
        )
    return Check(Message("The list {path} does not exist", path=words.shown(path)), advice, file=path)


@rule(title="another list than the config's")
def other_list(key: str, named: str, scanned: Path, differs: bool) -> Check:
    """The list that was scanned is not the one that the config names, so the trainer will read another."""
    summary = Message(
        "The config's {key} is {named}, but this scan is of {path}", path=words.shown(scanned), key=key, named=named
    )
    advice = Message("Point {key} at the list that you mean to train on, as `datacheck fix` does.", key=key)
    return Check(summary, advice, differs)


@rule(title="data not yet in the trainer's form", symptom="(?!)")  # none: it looks like any missing file
def plain_corpus(shape: str, applies: bool) -> Check:
    """The data is a plain corpus, such as LJSpeech's metadata.csv, and not yet in the form that the trainer reads."""
    summary = Message("This is a plain corpus, but the trainer reads {form}", form=as_message(shape))
    return Check(summary, "`datacheck fix` converts it.", applies)


@rule()
def clips_in_subfolders(folder: Path) -> Check:
    """Clips lie in subfolders of a folder of which the trainer lists only the top."""
    nested = pl.col("audio").str.strip_prefix(folder.as_posix().rstrip("/") + "/").str.contains("/", literal=True)
    return Check("Clips lie in subfolders", "`datacheck fix` copies them all into one folder.", nested)


@rule()
def wrong_encoding(encoding: str, lines: tuple[int, ...], wrong: bool = True) -> Check:
    """The list is not saved as UTF-8. Notepad's "Unicode" and "ANSI", and Excel's plain CSV, are not."""
    name, is_damaged = encoding.upper(), encoding == "utf-8-damaged"
    if lines and is_damaged:
        summary: str = Plural(
            "{count:,} line of the list has stray bytes, which are not UTF-8",
            "{count:,} lines of the list have stray bytes, which are not UTF-8",
            len(lines),
        )
    elif lines:
        summary = Plural(
            "{count:,} line of the list is saved as {encoding}, not UTF-8",
            "{count:,} lines of the list are saved as {encoding}, not UTF-8",
            len(lines),
            encoding=name,
        )
    elif is_damaged:
        summary = "The list has stray bytes, which are not UTF-8"
    else:
        summary = Message("The list is saved as {encoding}, not UTF-8", encoding=name)
    return Check(summary, "Save it as UTF-8, as `datacheck fix` does.", wrong, lines=lines)


@rule()
def unsure_encoding(chosen: str, rivals: tuple[str, ...]) -> Check:
    """The text is in a Windows code page, and there is too little of it to tell which. `fix` asks before it writes."""
    summary = Message(
        "The text was read as {chosen}, but {rivals} would fit as well", chosen=chosen, rivals=Joined(" or ", rivals)
    )
    advice = Message(
        "Which is it? If the report shows the transcripts rightly, add --encoding {chosen}. Or save it as UTF-8.",
        chosen=chosen,
    )
    return Check(summary, advice, bool(rivals))


@rule()
def unsure_column(fields: Sequence[str], field: str, values: Sequence[str]) -> Check:
    """A table has no header, and its values do not tell what a column holds: notes look like speakers, and a
    translation like a transcript. `fix` asks before it makes another list of it."""
    shown = words.some((f'"{words.shortened(value, 30)}"' for value in values), 3)
    named = [name if name in ("path", "text", "speaker", "language") else "other" for name in fields]
    without = ["other" if name == field else name for name in named]
    if "text" not in without:
        without[fields.index("written")] = "text"
    number, role = fields.index(field) + 1, as_message(field)
    summary = Message(
        "Column {number} holds {examples}, which may or may not be the {role}", examples=shown, number=number, role=role
    )
    yes, no = ",".join(named), ",".join(without)
    advice = Message("Is it? If so, add --columns {yes}. If not, add --columns {no}.", yes=yes, no=no)
    return Check(summary, advice)


@rule(symptom=r"got 1\)|: ''$|Is a directory")
def blank_line() -> Check:
    """A line is empty, or holds only spaces or separators. An empty last line counts; a final line break does not."""
    return Check("The list has blank lines", _REWRITES, FORM == "blank")


@rule(title="a header or comment in the list", symptom=r"got 1\)")
def non_data_line() -> Check:
    """A title, a header or a comment. Trainers know none of these, and take every line for a row."""
    return Check("The list has a title, header or comment", _REWRITES, FORM == "non-data", excerpt=_RAW)


@rule(symptom=r"got 1\)|\\t")
def wrong_separator() -> Check:
    """Columns are separated by tabs, commas or semicolons, as a spreadsheet saves them, and not by bars."""
    summary = "Columns are separated by tabs, commas or semicolons, not by |"
    return Check(summary, "`datacheck fix` writes them with bars.", FORM == "separator", excerpt=_RAW)


@rule(symptom=r"unpack (?!.*got 1\))")
def wrong_columns(shape: str, hint: str = "") -> Check:
    """A line has too many or too few columns. A bar inside a transcript counts as a separator, even within quotes."""

    def advice(rows: pl.DataFrame) -> str:
        if not rows["unclear"].any():
            return "Remove the extra bars, as `datacheck fix` does."
        return sentences("Give each line exactly these columns.", hint)

    detail = pl.format('{} columns: "{}"', "field_count", _RAW)
    return Check(
        Message("Lines are not of the form {form}", form=as_message(shape)), advice, FORM == "columns", detail=detail
    )


@rule()
def too_few_columns(shape: str) -> Check:
    """A line has its transcript, but the trainer looks for it in a later column, which is absent or empty."""
    summary = Message("Lines have no transcript in the last column of {form}", form=as_message(shape))
    return Check(summary, "Repeat it there, as `datacheck fix` does.", FORM == "short", excerpt=_RAW)


@rule()
def wrong_header(header: str, has_mark: bool = False) -> Check:
    """The trainer finds its columns by the names in the first line. That line is absent, or is not exactly so."""
    summary = "An invisible byte order mark hides the header"
    if not has_mark:
        summary = Message("The first line is not {header}", header=header)
    advice = "Start the list with that header and no byte order mark, as `datacheck fix` does."
    return Check(summary, advice, lines=(1,))


@rule(title="paths in the wrong form")
def path_form(summary: str) -> Check:
    """A row names its clip in another way than the trainer wants: with or without its extension or its folder, or by a
    relative path."""
    return Check(summary, "`datacheck fix` writes them in that form.", FORM == "path", excerpt=pl.col("path"))


@rule(title="a byte order mark (BOM)", symptom=r"\ufeff|\\ufeff")
def byte_order_mark(summary: str = "An invisible byte order mark (U+FEFF) is part of the path") -> Check:
    """An invisible mark that Notepad and Excel put at the start of a file has become part of a path."""
    advice = 'Save the list as "UTF-8", not "UTF-8 with BOM", as `datacheck fix` does.'
    return Check(summary, advice, FORM == "bom")


@rule(symptom=r""": '(["\s]|.*["\s]'$)|: "'""")
def stray_characters() -> Check:
    """A path has quotes, spaces or invisible characters around it. The trainer takes them for part of the name."""
    return Check(
        "Paths have quotes, spaces or invisible characters around them", _REWRITES, FORM == "stray", excerpt=_RAW
    )


@rule(title="stray spaces or quotes")
def padding() -> Check:
    """Spaces after a bar, or a spreadsheet's quotes, have become part of a column other than the path."""
    return Check("Columns carry extra spaces or a spreadsheet's quotes", _REWRITES, FORM == "padding", excerpt=_RAW)


@rule()
def stale_cleaned_list(raw: Path, only_raw: int, only_cleaned: int) -> Check:
    """A `.cleaned` list names other clips than the list that it was made from, so later edits never reach training."""
    summary = Message(
        "This list no longer matches {raw}: it lacks {lacking:,} of that list's clips, and has {extra:,} others",
        raw=words.shown(raw),
        lacking=only_raw,
        extra=only_cleaned,
    )
    return Check(summary, "Run the text preprocessing again.", bool(only_raw or only_cleaned))


@rule()
def empty_list(what: str, advice: str) -> Check:
    """A list that the trainer needs has no rows."""
    return Check(Message("The {list} has no rows", list=as_message(what)), advice, pl.len() == 0, whole=True)


@rule(title="an unclosed quotation mark")
def open_quote(where: pl.Expr) -> Check:
    """A column starts with a quotation mark that its line does not close. A CSV reader then takes the lines that
    follow, up to the next such mark, for the rest of that column."""
    advice = "Close the quotation on its own line. `datacheck fix` keeps the marks, and escapes them."
    return Check("A quotation mark that is left open joins lines into one", advice, where, excerpt=_RAW)


@rule(title="commands instead of files")
def command_for_clip(command: pl.Expr) -> Check:
    """A line of Kaldi's wav.scp has a command, or a place in an archive, where a file's path belongs. datacheck runs
    no command. It reads the file itself where a command only decodes it."""
    summary = "Rows give a command in the place of a file, and datacheck never runs one"
    advice = "Run those commands yourself, save what they write as clips, and list these in wav.scp."
    return Check(summary, advice, FORM == "command", excerpt=command.str.head(80))


@rule()
def repeated_ids(path: Path, ids: Sequence[str]) -> Check:
    """A list that is joined to others by ids gives one id several values, so it is not known which belongs to it."""
    summary = Message("{name} has several lines for {ids}", name=path.name, ids=words.some(ids))
    return Check(summary, "Give each row an id of its own, in every list.", bool(ids), file=path)


@rule(name="repeated-ids")
def several_texts(where: pl.Expr) -> Check:
    """If they are transcripts of one clip, at least one is wrong."""
    advice = "Keep only the right line in text. Or listen in the report, and correct the row or mark it to keep."
    return Check("Ids have several lines in text, with different words", advice, where)


@rule()
def unmatched_ids(path: Path, ids: Sequence[str]) -> Check:
    """A list of transcripts has ids that the list of clips lacks, so those transcripts belong to no row."""
    summary = Message("{name} has ids that no clip has: {ids}", name=path.name, ids=words.some(ids))
    return Check(summary, "List their clips, or correct the ids.", bool(ids), file=path)


@rule(title="clips that no row names")
def unlisted_audio(clips: pl.Series) -> Check:
    """Clips lie among the set's own, and no list beside it names them."""
    names = words.some([*map(words.shown, clips.head(3)), *clips.slice(3)], 3)
    summary = Message("Clips lie beside the others, but no row names them: {names}", names=names)
    return Check(summary, "If they belong to the set, add a row for each.")


@rule(name="unlisted-audio")
def row_means_unlisted_clip() -> Check:
    """A row whose clip is missing, or is another row's, is matched to one by its name or by its place in the list."""
    name = pl.col("meant_clip").str.replace(r"^.*/", "")
    return Check(
        "Rows seem to mean a clip that no row names",
        "Listen to those clips. If they are right, `datacheck fix --relink` takes them.",
        name.is_not_null(),
        detail=pl.format("probably {}", name),
    )
