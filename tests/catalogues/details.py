"""A row's detail arrives as English text, so only a real one shows whether the catalogues know it."""

import re

from tests.catalogues.files import CODES, in_language

_QUOTED = '["“「][^"”」]*["”」]'
_PROSE = re.compile(r"(?<![\w./=-])[A-Za-z][a-z]+ [a-z]{2,}(?![\w/=-]|\.\w)", re.ASCII)


def left_in_english(scan):
    own = (item.hits["detail"].drop_nulls() for item in scan.findings if item.hits.height and not item.has_excerpts)
    shown = (in_language(code, detail) for details in own for detail in details for code in CODES)
    return {text for text in shown if _PROSE.search(re.sub(_QUOTED, "", text))}
