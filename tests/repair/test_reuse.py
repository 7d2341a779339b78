"""A later build takes over the clips of an earlier one, unless they would be stale."""

import json
import os
from pathlib import Path

import pytest
import soundfile

from tests.builders import RATE, speech, write
from tts_datacheck import Workspace
from tts_datacheck.cutting.pieces import Piece
from tts_datacheck.language import identification
from tts_datacheck.repair import clip_writer, dividing, planned_clips


@pytest.fixture
def converted(monkeypatch):
    """The names of the files that were converted since it was last called."""
    names, run_job = [], clip_writer.run_job
    monkeypatch.setattr(clip_writer, "run_job", lambda job: names.append(Path(job.files[0]).name) or run_job(job))

    def take():
        taken, names[:] = sorted(names), []
        return taken

    return take


@pytest.fixture
def wrong_rate(vits):
    for number in range(1, 11):
        write(f"wavs/{number}.wav", speech(1.5, number), 24000)
    return vits


def decide(**decision):
    Path("decisions.json").write_text(json.dumps({"version": 3, "rows": [decision]}))
    return "decisions.json"


def drop_the_second():
    return decide(path="wavs/2.wav", text="this is clip c.", mark="drop")


def copies(repair):
    return {path: os.stat(path).st_mtime_ns for path in repair.after.rows["audio"]}


def overwrite_unseen(path, signal, rate):
    before = os.stat(path)
    write(path, signal, rate)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert os.path.getsize(path) == before.st_size


@pytest.mark.parametrize("options", [{}, {"normalize_loudness": -30}, {"to": "piper", "normalize_loudness": -30}])
def test_no_clip_is_converted_twice(wrong_rate, converted, options):
    first = copies(wrong_rate.fix(**options))
    assert len(converted()) >= 8
    os.utime("wavs/1.wav")
    planned = wrong_rate.fix(**options, decisions=drop_the_second(), dry_run=True)
    second = wrong_rate.fix(**options, decisions=drop_the_second())
    assert (converted(), second.after.verdict, len(copies(second))) == ([], "ok", len(first) - 1)
    assert copies(second).items() < first.items()
    assert planned.changes == second.changes


def test_a_dry_run_is_not_repeated_and_leaves_no_clip_to_take(wrong_rate, converted):
    plans = [wrong_rate.fix(dry_run=True) for _ in range(2)]
    assert (len(converted()), plans[0].changes) == (10, plans[1].changes)
    assert plans[0].after.rows.equals(plans[1].after.rows)
    assert (wrong_rate.fix().after.verdict, len(converted())) == ("ok", 10)


def test_a_clip_that_is_only_copied_keeps_its_date(vits):
    first = copies(vits.fix(to="rvc"))
    assert copies(vits.fix(to="rvc", decisions=drop_the_second())).items() < first.items()


def test_reused_clips_can_be_applied(wrong_rate, converted):
    wrong_rate.fix()
    converted()
    assert (wrong_rate.fix(apply=True).after.verdict, wrong_rate.scan().verdict, converted()) == ("ok", "ok", [])


@pytest.mark.skipif(os.name == "nt", reason="Windows gives no time of change")
@pytest.mark.parametrize("dry_run", [False, True])
def test_a_source_of_the_same_size_and_date_is_converted_again(wrong_rate, converted, dry_run):
    first = wrong_rate.fix().after.rows["digest"]
    converted()
    overwrite_unseen("wavs/3.wav", speech(1.5, 77), 24000)
    second = wrong_rate.fix(dry_run=dry_run).after.rows["digest"]
    assert (converted(), (first != second).arg_true().to_list()) == (["3.wav"], [2])


@pytest.mark.parametrize("harm", ["removed", "edited", *(["edited unseen"] if os.name != "nt" else [])])
def test_a_copy_that_was_touched_is_made_again(wrong_rate, converted, harm):
    copy = Path(wrong_rate.fix().after.rows["audio"][2])
    right, quieter = copy.read_bytes(), soundfile.read(copy)[0] / 2
    converted()
    copy.unlink() if harm == "removed" else (write if harm == "edited" else overwrite_unseen)(copy, quieter, RATE)
    wrong_rate.fix()
    assert (converted(), copy.read_bytes()) == (["3.wav"], right)


@pytest.mark.parametrize("options", [{"cache": False}, {"normalize_loudness": -25}])
def test_another_recipe_or_no_cache_converts_all(wrong_rate, converted, options):
    wrong_rate.fix(normalize_loudness=-30)
    converted()
    wrong_rate.fix(**{"normalize_loudness": -30} | options)
    assert len(converted()) == 10


def test_a_long_clip_is_listened_to_once(vits, converted, monkeypatch):
    heard = []

    def divide(self, audio, transcript, longest):
        heard.append(transcript)
        return [Piece(0, 9, transcript[:7]), Piece(9, 18, transcript[8:])]

    monkeypatch.setattr(dividing.Divider, "_divide_at_pauses", divide)
    write("wavs/1.wav", speech(18))
    texts = [vits.fix(split_long=True).after.rows["text"].to_list() for _ in range(2)]
    assert (heard, converted(), texts[0]) == (["this is clip b."], ["1.wav"], texts[1])
    vits.set_row(1, "wavs/1.wav|that is another.")
    assert "another." in vits.fix(split_long=True).after.rows["text"]


def test_the_language_of_a_text_is_identified_once(vits, monkeypatch):
    asked = []
    monkeypatch.setattr(identification, "_identify", asked.append)
    vits.write([f"wavs/{number}.wav|{'the ferry is late' if number > 1 else 'hurrah'}." for number in range(1, 9)])
    for _ in range(2):
        vits.fix(to="piper", language="en")
    assert asked.count("hurrah.") == 1


def plan_as_the_app(dataset, **options):
    dataset.fix(**options, dry_run=True, workspace=Workspace(keeps_planned_clips=True))
    return sorted(Path("datacheck-out/cache/planned").glob("*"))


def test_a_repair_takes_over_the_clips_of_the_apps_plan_unless_they_are_stale_or_damaged(wrong_rate, converted):
    planned = plan_as_the_app(wrong_rate)
    assert len(planned) == len(converted()) == 10
    planned[0].write_bytes(planned[0].read_bytes()[:4096].ljust(planned[0].stat().st_size, b"\0"))
    write("wavs/2.wav", speech(1.5, 99), 24000)
    repair = wrong_rate.fix()
    again = converted()
    assert "2.wav" in again and len(again) <= 2
    assert not Path("datacheck-out/cache/planned").exists()

    anew = wrong_rate.fix(out="anew")
    ours, theirs = ([Path(path).read_bytes() for path in item.after.rows["audio"]] for item in (repair, anew))
    assert ours == theirs


def test_a_plan_keeps_no_clips_of_a_large_set_and_nor_does_a_dry_run(wrong_rate, monkeypatch):
    wrong_rate.fix(dry_run=True, out="other")
    monkeypatch.setattr(planned_clips, "_MOST_BYTES", 10_000)
    assert (plan_as_the_app(wrong_rate), list(Path("other").rglob("*.wav"))) == ([], [])


def test_only_the_latest_plans_clips_are_kept(wrong_rate):
    counts = [len(plan_as_the_app(wrong_rate, normalize_loudness=level)) for level in (-30, -25)]
    os.remove("wavs/1.wav")
    assert [*counts, len(plan_as_the_app(wrong_rate, normalize_loudness=-25))] == [10, 10, 9]
