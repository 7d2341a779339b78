"""The .po files, which translators edit, and the .mo files that are compiled from them."""

from io import BytesIO

from babel.messages import Catalog, mofile, pofile

from tests.catalogues.extraction import messages
from tts_datacheck.core import translation
from tts_datacheck.core.translation import ENGLISH, FOLDER, LANGUAGES

CODES = [code for code in LANGUAGES if code != ENGLISH]
_HEADER = "# A language model wrote these translations, and no native speaker has checked them."


def read(code):
    """The translations, by their English. Neither language has more than one plural form."""
    with (FOLDER / f"{code}.po").open("rb") as file:
        entries = [entry for entry in pofile.read_po(file) if entry.id]
    return {entry.id: entry.string[0] if entry.pluralizable else entry.string for entry in entries}


def write(code, translations):
    """With the messages that the source now has. A new one has an empty translation."""
    catalogue = _empty(code)
    for message, place in messages().items():
        text = translations.get(message, "")
        entry = catalogue.add(message, (text,) if isinstance(message, tuple) else text, [(place, None)])
        entry.flags.clear()
    with (FOLDER / f"{code}.po").open("wb") as file:
        pofile.write_po(file, catalogue, width=0)
    with (FOLDER / f"{code}.mo").open("wb") as file:
        file.write(compiled(code, read(code)))


def compiled(code, translations):
    """A sentence with a count is also known by each English form, in which it may be read back from a record."""
    catalogue, file = _empty(code), BytesIO()
    for message, text in translations.items():
        for form in message if isinstance(message, tuple) else [message]:
            catalogue.add(form, text)
    mofile.write_mo(file, catalogue)
    return file.getvalue()


class _Undated(Catalog):
    """Without dates and addresses in its header, the same messages give the same bytes."""

    @property
    def mime_headers(self):
        kept = ("Language", "Plural-Forms", "Content-Type")
        return [(name, value) for name, value in Catalog.mime_headers.fget(self) if name in kept]


def _empty(code):
    return _Undated(code, header_comment=_HEADER, fuzzy=False)


def in_language(code, text):
    with translation.using(code):
        return translation.localised(text)
