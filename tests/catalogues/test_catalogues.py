"""Every message has a translation that can be used. `python -m tests.catalogues` lists new ones in the .po files."""

import pytest

from tests.catalogues import files
from tests.catalogues.extraction import messages
from tests.catalogues.faults import faults
from tts_datacheck.core.translation import FOLDER


@pytest.mark.parametrize("code", files.CODES)
def test_every_message_is_translated_with_its_placeholders_and_compiled(code):
    translations = files.read(code)
    assert [(item, fault) for item in messages() for fault in faults(code, item, translations.get(item))] == []
    assert translations.keys() == messages().keys()
    assert (FOLDER / f"{code}.mo").read_bytes() == files.compiled(code, translations)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("", "no translation"),
        ("{rows} 行，--drop", "placeholders"),
        ("{count} 行，--drop", "placeholders"),
        ("{count:, 行，--drop", "brace"),
        ("{count:,} 行，--ignore", "flags"),
        ("{count:,} 行•--drop", "console"),
    ],
)
def test_a_faulty_translation_is_noticed(text, fault):
    (found,) = faults("zh_CN", "{count:,} rows: --drop", text)
    assert fault in found


def test_messages_are_found_in_every_kind_of_source():
    assert {"Choose a folder", "Copied", "missing audio", ("{count:,} row", "{count:,} rows")} <= messages().keys()
    assert "Hold out a few rows for validation." in messages()
