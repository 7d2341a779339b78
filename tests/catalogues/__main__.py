"""`python -m tests.catalogues` brings the .po files up to date with the source, and compiles them."""

from tests.catalogues import files

for code in files.CODES:
    files.write(code, files.read(code))
    print(f"{code}: {sum(not text for text in files.read(code).values())} messages have no translation")
