"""Random journeys through the commands and the app, beside a model of what the user has and wants.

Each clip is a tone of its own, so a written clip tells whose it is. DATACHECK_JOURNEYS=N runs N unseeded ones.
"""

import contextlib
import csv
import io
import json
import os
import re
import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import tts_datacheck
from tests.builders import RATE, SAMPLE, edit_json, tree, write
from tests.project import reviewing
from tests.project.visitor import Visitor
from tts_datacheck.app import places
from tts_datacheck.cli import main

SCAN = ("train.txt", "--config", "config.json", "--language", "en")
CLIPPED, PADDED = 2, 3
ANY_ROW = st.integers(0, 99)
CHOICES = st.sampled_from(["drop", "keep", "correct", "trim", "take back"])


@dataclass(frozen=True)
class Row:
    """`listed` is the text in the user's own list."""

    listed: str
    speaker: int
    is_validation: bool = False
    correction: str | None = None
    mark: str | None = None
    end: float | None = None
    is_gone: bool = False  # a repair in place took it out of the list
    is_cut: bool = False  # and put a shorter clip in its place

    @property
    def text(self):
        return self.correction or self.listed


def write_tone(path, number):
    rate = 16000 if number % 4 == 1 else RATE
    times = np.arange(int(rate * (1.5 + number / 50))) / rate
    tone = np.sin(2 * np.pi * (300 + 40 * number) * times) * np.minimum(np.minimum(times, times[::-1]) * 20, 1) * 0.3
    tone = (tone * 9).clip(-1, 1) if number == CLIPPED else tone
    write(path, np.r_[tone, np.zeros(rate)] if number == PADDED else tone, rate)


def heard(path):
    sound, rate = soundfile.read(path)
    return round((np.abs(np.fft.rfft(sound, 4 * rate)).argmax() / 4 - 300) / 40)


def datacheck(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as err:
        code = main([*map(str, arguments), "--json", *(["--no-audio"] if arguments[0] != "undo" else [])])
    assert code < 2, err.getvalue()
    return json.loads(out.getvalue())


def lines_of(path):
    return Path(path).read_text(encoding="utf-8").splitlines()


class Journey(RuleBasedStateMachine):
    @initialize()
    def begin(self):
        self.home, self.count = Path(tempfile.mkdtemp()).resolve(), 0
        (self.home / "set").mkdir()
        os.chdir(self.home / "set")
        self.rows = {number: Row(self.new_text(), number % 2, number >= 10) for number in range(12)}
        for number in self.rows:
            write_tone(f"wavs/{number}.wav", number)
        for name, is_validation in (("train.txt", False), ("val.txt", True)):
            own = (item for item in self.rows.items() if item[1].is_validation == is_validation)
            Path(name).write_text("".join(f"wavs/{number}.wav|{row.speaker}|{row.listed}\n" for number, row in own))
        shutil.copyfile(SAMPLE / "config.json", "config.json")
        changes = {"data__text_cleaners": ["basic_cleaners"], "data__n_speakers": 2, "model__gin_channels": 256}
        edit_json("config.json", max_text_len=..., **changes)
        self.options, self.to, self.written, self.earlier = set(), None, None, []
        self.originals, self.app = self.own_files(), None
        self.scan()

    def teardown(self):
        if hasattr(self, "home"):
            os.chdir(self.home.parent)
            shutil.rmtree(self.home)

    def new_text(self):
        self.count += 1
        return f"text {''.join('abcdefghij'[int(digit)] for digit in str(self.count))}."

    def own_files(self):
        return tree(skip=("datacheck-out", "datacheck-backups", "decisions.json"))

    def change(self, number, **changes):
        self.rows[number] = replace(self.rows[number], **changes)

    def can_lose(self, number):
        """A few rows may go, and the set still trains."""
        lost = sum(row.is_gone or row.mark == "drop" for row in self.rows.values())
        return lost < 3 and not self.rows[number].is_validation

    # The commands.

    @rule()
    def scan(self):
        with self.only_looking():
            datacheck("scan", *SCAN)

    @rule(option=st.sampled_from([(), ("--trim-silence",), ("--drop", "clipping"), ("--normalize-loudness", "-25")]))
    def fix(self, option):
        self.options |= set(option[:1])
        self.build(*option)

    @rule()
    def dry_run(self):
        with self.only_looking():
            datacheck("fix", "--dry-run", "--split-long")

    @rule()
    def reset(self):
        self.options = set()
        self.build("--reset")

    @rule(to=st.sampled_from(["piper", "so-vits-svc", "generic", None]))
    def convert(self, to):
        self.to = to
        self.build(*(("--to", to) if to else ("--trainer", "vits2")))

    @rule()
    def apply(self):
        self.to = None
        self.applied(lambda: self.build("--apply"))

    @precondition(lambda self: self.earlier and self.earlier[-1][2] == self.own_files())
    @rule(in_app=st.booleans())
    def undo(self, in_app):
        self.opened().post("undo") if in_app else datacheck("undo")
        before, self.originals, _ = self.earlier.pop()
        for number, row in before.items():
            now = self.rows[number]
            since = {"correction": now.correction or row.correction, "end": now.end or row.end}
            self.rows[number] = replace(
                row, mark="drop" if now.mark == "drop" else row.mark if now.is_gone else now.mark or row.mark, **since
            )
        self.written = None

    @rule(at=ANY_ROW, choice=CHOICES)
    def decide_in_report(self, at, choice):
        """The report is that of a new scan or of a new repair, as it comes."""
        self.build() if self.written and choice != "trim" else self.scan()
        rows = reviewing.reported()
        row = rows[at % len(rows)]
        self.build("--decisions", reviewing.save((row, self.choose(heard(row["key"]["path"]), choice))))

    # The app.

    def opened(self):
        self.app = self.app or Visitor()
        return self.app.open("train.txt")

    @rule()
    def restart(self):
        self.app = None

    @rule(at=ANY_ROW, choice=CHOICES)
    def decide_in_app(self, at, choice):
        html = self.opened().get("review")
        rows = reviewing.rows_of(html)
        row = rows[at % len(rows)]
        patch = {"row": row["key"], "set": self.choose(heard(row["key"]["path"]), choice)}
        self.app.post("decisions", repairs=int(re.search(r'"repairs": (\d+)', html)[1]), patches=[patch])

    @rule(in_place=st.booleans())
    def repair_in_app(self, in_place):
        def repair():
            self.opened().post("repair", action="apply" if in_place and not self.to else "copy")
            self.written = self.app.view.written.target
            self.check_written(self.app.view.written.after.rows)

        self.applied(repair) if in_place and not self.to else repair()

    @rule()
    def look_in_app(self):
        """Invariant 4. A command is shown only beside a set that has all that the user chose."""
        with self.only_looking():
            pages = {name: self.opened().get(name) for name in ("check", "train")}
        view = self.app.view
        options = view.round.build.options if view.written else view.project.options
        fresh = tts_datacheck.scan(**{name: value for name, value in vars(options).items() if name != "out"})
        shown = re.search(r'data-verdict="(\w+)"', pages["check"])[1]
        assert shown == fresh.verdict or (shown == "unwritten" and not view.written)
        if 'class="card steps"' in pages["train"]:
            assert shown == fresh.verdict != "crash"
            self.check_rows(fresh.rows, is_converted=bool(self.to))

    # Outside.

    @rule(kind=st.sampled_from(["reorder", "rename", "retype", "add"]), at=ANY_ROW)
    def edit_own_list(self, kind, at):
        lines = lines_of("train.txt")
        path, speaker, text = lines[at % len(lines)].split("|")
        number = heard(path)
        if kind == "reorder":
            lines.reverse()
        elif kind == "rename":
            new = f"wavs/{self.new_text()[5:]}wav"
            os.rename(path, new)
            lines[at % len(lines)] = f"{new}|{speaker}|{text}"
        elif kind == "retype":  # which is later than any correction, and than a trim that went with one
            self.change(number, listed=self.new_text(), correction=None, end=None)
            lines[at % len(lines)] = f"{path}|{speaker}|{self.rows[number].listed}"
        else:
            number = len(self.rows)
            self.rows[number] = Row(self.new_text(), number % 2)
            write_tone(f"wavs/{number}.wav", number)
            lines.append(f"wavs/{number}.wav|{number % 2}|{self.rows[number].listed}")
        Path("train.txt").write_text("".join(f"{line}\n" for line in lines))
        self.originals, self.earlier = self.own_files(), []

    @precondition(lambda self: self.written and "datacheck-out" in self.written.parts and self.to in (None, "piper"))
    @rule(at=ANY_ROW, deletes=st.booleans())
    def edit_written_list(self, at, deletes):
        self.build()
        lines = lines_of(self.written)
        *first, text = lines[at % len(lines)].split("|")
        number = next(number for number, row in self.rows.items() if row.text == text)
        if deletes and self.can_lose(number):
            self.change(number, mark="drop")
            del lines[at % len(lines)]
        else:
            self.change(number, correction=self.new_text())
            lines[at % len(lines)] = "|".join([*first, self.rows[number].text])
        self.written.write_text("".join(f"{line}\r\n" for line in lines))

    @rule()
    def move_folder(self):
        new = self.home / self.new_text()[5:-1]
        old = Path.cwd()
        os.chdir(self.home)
        old.rename(new)
        os.chdir(new)
        self.written, self.app = None, None

    # What the steps share.

    def choose(self, number, choice):
        row = self.rows[number]
        if choice == "take back":
            self.change(number, mark=None, correction=None, end=None)
            return {"mark": None, "new_text": None, "end": None}
        if choice == "correct" or (choice == "trim" and (row.is_cut or number == PADDED)):
            self.change(number, correction=self.new_text())
            return {"new_text": self.rows[number].text}
        if choice == "trim":
            self.change(number, correction=self.new_text(), end=1.2)
            return {"new_text": self.rows[number].text, "end": 1.2}
        self.change(number, mark=choice if self.can_lose(number) else "keep")
        return {"mark": self.rows[number].mark}

    def applied(self, apply):
        before, originals = dict(self.rows), self.own_files()
        apply()
        if self.own_files() != originals:
            for number, row in self.rows.items():
                is_gone = row.is_gone or self.is_left_out(number)
                mark = None if row.mark == "drop" else row.mark
                self.rows[number] = replace(
                    row,
                    listed=row.text,
                    correction=None,
                    mark=mark,
                    end=None,
                    is_gone=is_gone,
                    is_cut=row.is_cut or bool(row.end),
                )
            self.originals = self.own_files()
            self.earlier.append((before, originals, self.originals))

    @contextlib.contextmanager
    def only_looking(self):
        def written():
            return tree("datacheck-out", skip=("cache", "report.html", "project.json"))

        before = written()
        yield
        assert {name: data for name, data in written().items() if data} == {
            name: data for name, data in before.items() if data
        }

    def is_left_out(self, number):
        row = self.rows[number]
        is_spared = row.mark == "keep" or row.end
        return row.is_gone or row.mark == "drop" or (number == CLIPPED and "--drop" in self.options and not is_spared)

    def build(self, *flags):
        result = datacheck("fix", *flags)
        assert self.options <= set(result["options"])
        assert "--split-long" not in result["options"]
        self.written = Path(result["target"]).resolve()
        trainer, named = result["after"]["trainer"], {name: result[name] for name in ("config", "settings")}
        val = None if result["config"] else result["validation"]
        fresh = tts_datacheck.scan(self.written, trainer=trainer, val=val, **named)
        assert fresh.verdict == result["after"]["verdict"] != "crash"
        self.check_written(fresh.rows, Path(result["set_aside"]))

    def check_written(self, written, log=None):
        missing = self.check_rows(written, is_converted=bool(self.to))
        if log:  # invariant 1
            aside = [
                row["row"] for row in csv.DictReader(log.read_text(encoding="utf-8-sig").splitlines()) if row["reason"]
            ]
            assert all(
                any(self.rows[number].listed in line for line in aside)
                for number in missing
                if not self.rows[number].is_gone
            )

    def check_rows(self, written, is_converted):
        """Invariants 2 and 3. Returns the rows that are not there."""
        found = {heard(row["audio"]): row for row in written.to_dicts()}
        assert len(found) == written.height
        speakers = {(self.rows[number].speaker, row["speaker"]) for number, row in found.items()}
        assert len(speakers) == len({own for own, _ in speakers}) == len({name for _, name in speakers})
        for number, row in found.items():
            meant = self.rows[number]
            assert not self.is_left_out(number)
            assert row["text"] == meant.text or self.to == "so-vits-svc"
            assert row["split"] == "validation" or not meant.is_validation
            assert (row["seconds"] < 1.3) == bool(meant.end or meant.is_cut)
            if "--normalize-loudness" in self.options:
                assert row["loudness"] == pytest.approx(-25, abs=0.3)
            if "--trim-silence" in self.options:
                assert row["seconds"] < 2.4
        missing = self.rows.keys() - found
        has_no_list = self.to in ("piper", "so-vits-svc") and is_converted
        assert all(self.is_left_out(number) or (has_no_list and self.rows[number].is_validation) for number in missing)
        return missing

    @invariant()
    def the_originals_are_as_the_user_left_them(self):
        """Invariant 5."""
        assert self.own_files() == self.originals


def test_journeys(tmp_path, monkeypatch):
    monkeypatch.setattr(places, "recents_file", lambda: tmp_path / "recent.json")
    count = int(os.environ.get("DATACHECK_JOURNEYS", 0))
    limits = {"max_examples": count or 4, "stateful_step_count": 25 if count else 12, "derandomize": not count}
    run_state_machine_as_test(Journey, settings=settings(phases=[Phase.generate], **limits))
