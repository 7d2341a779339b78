"""One small corpus in each of today's layouts. Every clip has a length of its own, by which a test knows it."""

import gzip
import io
import json
import tarfile
import zipfile
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import soundfile

from tests.builders import RATE, speech, write


class Row(NamedTuple):
    name: str
    seconds: float
    text: str
    speaker: str
    split: str

    @property
    def sound(self):
        return speech(self.seconds, int(self.name[1:]))

    def encoded(self, form="FLAC"):
        soundfile.write(file := io.BytesIO(), self.sound, RATE, format=form)
        return file.getvalue()


_SAID = ["a short line", "the second one", "three in a row", '"quoted" words', "five, or so", "half a dozen"]
_SAID += ["one for each day", "the last of them"]
ROWS = [
    Row(f"c{at}", 1.5 + at / 4, f"This is {said} today.", ("19", "26")[at % 2], "train" if at < 6 else "dev")
    for at, said in enumerate(_SAID)
]
SPLITS = {split: [row for row in ROWS if row.split == split] for split in ("train", "dev")}


def save(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content.encode() if isinstance(content, str) else content)


def tar(path, members):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w" if path.endswith(".tar") else "w:gz") as archive:
        for name, content in members:
            data, member = content.encode() if isinstance(content, str) else content, tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return path


def members(rows, form="FLAC"):
    for row in rows:
        yield f"{row.name}.{form.lower()}", row.encoded(form)
        said = {"wav": "gone/1.mp3", "text": row.text, "speaker": row.speaker, "language": "en", "words": [1]}
        yield f"{row.name}.json", json.dumps(said)


def webdataset(suffix=".tar"):
    for split, rows in SPLITS.items():
        tar(f"set/{split}/EN-000000{suffix}", members(rows))
    return "set"


def parquet():
    features = {"audio": {"_type": "Audio"}, "speaker_id": {"_type": "ClassLabel", "names": ["26", "19"]}}
    Path("set/data").mkdir(parents=True)
    for split, rows in SPLITS.items():
        columns = {
            "audio": [{"bytes": row.encoded(), "path": f"{row.name}.flac"} for row in rows],
            "sentence": [row.text for row in rows],
            "speaker_id": [int(row.speaker == "19") for row in rows],
            "language": ["en"] * len(rows),
        }
        table = pa.table(columns, metadata={"huggingface": json.dumps({"info": {"features": features}})})
        pq.write_table(table, f"set/data/{split}-00000-of-00001.parquet", row_group_size=2)
    return "set"


def audio_folder():
    for split, rows in SPLITS.items():
        records = [{"file_name": f"{row.name}.wav", "text": row.text, "speaker": row.speaker} for row in rows]
        save(f"set/data/{split}/metadata.jsonl", "".join(f"{json.dumps(record)}\n" for record in records))
        for row in rows:
            write(f"set/data/{split}/{row.name}.wav", row.sound)
    return "set"


def _stretches():
    write("set/long.flac", np.concatenate([row.sound for row in ROWS]))
    ends = np.cumsum([len(row.sound) for row in ROWS]) / RATE
    return {row: float(end - len(row.sound) / RATE) for row, end in zip(ROWS, ends, strict=True)}


def nemo():
    records = (
        {"audio_filepath": "long.flac", "offset": start, "duration": row.seconds, **row._asdict()}
        for row, start in _stretches().items()
    )
    save("set/all.jsonl", "".join(f"{json.dumps(record)}\n" for record in records))
    return "set/all.jsonl"


def nemo_splits():
    for split, rows in SPLITS.items():
        for row in rows:
            write(f"set/wavs/{row.name}.wav", row.sound)
        records = ({"audio_filepath": f"wavs/{row.name}.wav", "text": row.text, "speaker": row.speaker} for row in rows)
        save(f"set/{split}_manifest.json", "".join(f"{json.dumps(record)}\n" for record in records))
    return "set"


def recording(**changes):
    sources = [{"type": "file", "channels": [0], "source": "long.flac"}]
    return {"id": "long", "sources": sources, "num_samples": 1, "duration": 19.0, "channel_ids": [0]} | changes


def supervision(row, start):
    said = {"text": row.text, "speaker": row.speaker, "language": "English"}
    return {"id": row.name, "recording_id": "long", "start": start, "duration": row.seconds, "channel": 0, **said}


def gzipped(path, objects):
    save(path, gzip.compress("".join(f"{json.dumps(item)}\n" for item in objects).encode()))
    return path


def lhotse():
    starts = _stretches()
    for split, rows in SPLITS.items():
        gzipped(f"set/manifests/my_recordings_{split}.jsonl.gz", [recording()])
        gzipped(f"set/manifests/my_supervisions_{split}.jsonl.gz", (supervision(row, starts[row]) for row in rows))
    return "set"


def cut(row, start, **changes):
    own = {"supervisions": [supervision(row, start / 2)], "recording": recording(**changes)}
    return {"id": row.name, "type": "MonoCut", "start": start / 2, "duration": 9, "channel": 0, **own}


def lhotse_cuts():
    starts = _stretches()
    for split, rows in SPLITS.items():
        gzipped(f"set/cuts_{split}.jsonl.gz", (cut(row, starts[row]) for row in rows))
    return "set"


def libritts():
    for at, row in enumerate(ROWS):
        stem = f"set/{row.split}-clean/{row.speaker}/198/{row.speaker}_198_{at:06}_000000"
        write(f"{stem}.wav", row.sound)
        save(f"{stem}.normalized.txt", row.text)
        save(f"{stem}.original.txt", "As it was printed.")
    return "set"


def vctk():
    for row in ROWS:
        for microphone in (1, 2)[row.name == "c0" :]:
            write(f"set/wav48_silence_trimmed/{row.speaker}/{row.name}_mic{microphone}.flac", row.sound / microphone)
        save(f"set/txt/{row.speaker}/{row.name}.txt", f"{row.text}\n")
    return "set"


def common_voice():
    tables = {
        "validated": ROWS,
        "train": SPLITS["train"][:3],
        "dev": SPLITS["dev"],
        "other": [ROWS[0]._replace(name="c9")],
    }
    for name, rows in tables.items():
        lines = (f"{row.speaker}\t{row.name}.mp3\t{row.text}\t2\ten\n" for row in rows)
        save(f"set/en/{name}.tsv", "client_id\tpath\tsentence\tup_votes\tlocale\n" + "".join(lines))
        for row in rows:
            save(f"set/en/clips/{row.name}.mp3", row.encoded("MP3"))
    return "set"


def xlsx(path, sheets, merged=()):
    space = "http://schemas.openxmlformats.org"
    main, related = f'xmlns="{space}/spreadsheetml/2006/main"', f"{space}/officeDocument/2006/relationships"
    names = "".join(f'<sheet name="{name}" sheetId="{at}" r:id="s{at}"/>' for at, name in enumerate(sheets, 1))
    link = f'<Relationship Id="s{{0}}" Type="{related}/worksheet" Target="worksheets/{{0}}.xml"/>'
    links = "".join(link.format(at + 1) for at in range(len(sheets)))
    with zipfile.ZipFile(path, "w") as book:
        top = f'<Relationship Id="w" Type="{related}/officeDocument" Target="xl/workbook.xml"/>'
        book.writestr("_rels/.rels", f"<Relationships>{top}</Relationships>")
        book.writestr("xl/workbook.xml", f'<workbook {main} xmlns:r="{related}"><sheets>{names}</sheets></workbook>')
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        for at, rows in enumerate(sheets.values(), 1):
            cells = ("".join(f'<c t="inlineStr"><is><t>{escape(cell)}</t></is></c>' for cell in row) for row in rows)
            data = "".join(f"<row>{row}</row>" for row in cells)
            merges = "".join(f'<mergeCell ref="{cells}"/>' for cells in merged)
            body = f"<sheetData>{data}</sheetData><mergeCells>{merges}</mergeCells>"
            book.writestr(f"xl/worksheets/{at}.xml", f"<worksheet {main}>{body}</worksheet>")
    return path


def workbook():
    for row in ROWS:
        write(f"set/wavs/{row.name}.wav", row.sound)
    top = [["My corpus"], [], ["File name", "Speaker", "Transcript"]]
    sheets = {split: [*top, *([row.name, row.speaker, row.text] for row in rows)] for split, rows in SPLITS.items()}
    xlsx("set/script.xlsx", {"notes": [["To buy", "a microphone"]], **sheets})
    return "set"


def gzipped_shards():
    return webdataset(".tar.gz")


LAYOUTS = (parquet, webdataset, gzipped_shards, audio_folder, nemo, lhotse, lhotse_cuts, libritts, vctk)
LAYOUTS += (common_voice, workbook, nemo_splits)


def held(scan):
    """Each row as `ROWS` has it, without its name."""
    rows = scan.rows.select("seconds", "text", "speaker", "split", "listed_split").rows()
    return sorted(
        (round(seconds * 4) / 4, text, speaker, "dev" if "validation" in splits else "train")
        for seconds, text, speaker, *splits in rows
    )


def expected(rows=ROWS):
    return sorted(row[1:] for row in rows)
