"""A second voice in a clip: a scan finds it, and `prepare` cuts or sets it aside."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import tts_datacheck
from sample_data.synthesise import SENTENCES
from tests.builders import RATE, lines_of, write
from tests.recorded import record, room
from tests.voice import MAN, spoken
from tts_datacheck.api import sets
from tts_datacheck.api.outlook import Outlook
from tts_datacheck.measure.models import ModelUnavailableError
from tts_datacheck.project import store
from tts_datacheck.project.decisions import Patch, make_decision
from tts_datacheck.project.keys import key_of
from tts_datacheck.report import headline
from tts_datacheck.speech import voices

pytestmark = pytest.mark.model
LONG = sorted(SENTENCES, key=len)[-12:-4]


@cache
def said(number, *voice):
    sound = spoken(LONG[number], *voice)
    return sound / sound.std() / 15


def both_at_once():
    return said(0) + np.pad(said(1, MAN)[: 2 * RATE], (RATE // 2, len(said(0))))[: len(said(0))]


def written(*clips):
    for number, clip in enumerate(clips):
        write(f"set/{number}.wav", clip)
    return "set"


def test_an_overlap_and_a_turn_are_found_even_late_in_a_long_clip():
    late = np.concatenate([*map(said, range(4)), said(4, MAN)])
    scan = tts_datacheck.scan(written(said(2), both_at_once(), said(3, MAN), late), listen=True)
    assert lines_of(scan, "two-voices") == [2, 4]


def test_the_copy_of_such_a_clip_can_be_dropped():
    repair = tts_datacheck.fix(
        written(said(2), both_at_once(), said(3)), to="so-vits-svc", listen=True, drop="two-voices"
    )
    assert [item.line for item in repair.changes if item.action == "set-aside"] == [2]


def refuse(workspace):
    raise ModelUnavailableError("No network.")


def test_without_the_model_it_is_said_to_be_unchecked(monkeypatch):
    monkeypatch.setattr(voices, "obtain", refuse)
    scan = tts_datacheck.scan(written(both_at_once()), listen=True)
    assert (lines_of(scan, "two-voices"), "Second voices. No network. Scan again then" in scan.not_checked) == (
        [],
        True,
    )


@pytest.mark.parametrize("listen", [False, True])
def test_prepare_cuts_where_the_speaker_changes_and_holds_an_overlap_back(listen):
    parts = record("talk.wav", said(2), said(3, MAN), said(4), room(2), both_at_once(), pause=0.2)
    result = tts_datacheck.prepare("talk.wav", trainer="rvc", listen=listen)
    held = [
        [at for at, part in enumerate(parts) if clip.start < (part.start + part.end) / 2 < clip.end]
        for clip in result.clips
    ]
    assert [own for own in held if own] == [[0], [1], [2]]
    assert [clip.reason for clip in result.held_back] == ["A second voice is heard in it"]


def talk():
    record("talk.wav", said(2), said(3, MAN), said(4), room(2), both_at_once(), pause=0.2)
    return "talk.wav"


def spans(clips):
    return [(clip.start, clip.end) for clip in clips]


def test_a_set_with_several_people_is_not_called_good_until_they_are_sorted_out():
    first = tts_datacheck.prepare(talk(), trainer="rvc")
    answer = headline.of_fix(first)
    assert (answer.tone, "Several people seem to speak in talk.wav" in answer.text) == ("warning", True)
    assert "good" not in answer.text and any("--drop other-voice" in item for item in first.todo)

    too_few_to_tell = tts_datacheck.fix(drop="other-voice", listen=True)
    assert "Several people" in headline.of_fix(too_few_to_tell).text
    assert not any("--drop other-voice" in item for item in too_few_to_tell.todo)

    assert "Several people" not in headline.of_fix(tts_datacheck.fix(ignore="other-voice")).text


@pytest.mark.parametrize("of_the_man", [slice(1, None, 2), slice(2, 5)])
def test_some_dropped_clips_do_not_sort_a_talk_out_but_all_of_one_voice_do(of_the_man):
    record("talk.wav", *(said(number, *[MAN] * (number in range(7)[of_the_man])) for number in range(7)), pause=0.6)
    first = tts_datacheck.prepare("talk.wav", trainer="rvc")
    assert len(first.clips) == 7

    def drop(clips):
        rows = [{"path": clip.path.name, "mark": "drop"} for clip in clips]
        Path("decisions.json").write_text(json.dumps({"version": 3, "rows": rows}))
        return (
            "Several people"
            in headline.of_fix(tts_datacheck.fix(decisions="decisions.json", allow_large_drop=True)).text
        )

    his = first.clips[of_the_man]
    assert [drop(clips) for clips in (his[:1], his[::2], his)] == [True, True, False]


def test_the_app_calls_no_minutes_of_a_talk_good_that_still_count_the_dropped_clips():
    tts_datacheck.prepare(talk(), trainer="rvc")
    project = store.current(Path("datacheck-out").absolute())
    view = sets.View(sets.check(project, tts_datacheck.Workspace()), project)
    drops = [Patch(make_decision(key_of(row), {"mark": "drop"})) for row in view.checked.keys.to_dicts()]
    answer = Outlook(sets.View(view.checked, view.decide(drops))).headline
    assert ("Several people" in answer.text, "good" in answer.text) == (True, False)


def test_what_was_heard_holds_without_the_model_and_follows_the_thresholds(monkeypatch):
    first = tts_datacheck.prepare(talk(), trainer="rvc")
    monkeypatch.setattr(voices, "obtain", refuse)
    again = tts_datacheck.fix()
    assert (spans(again.clips), spans(again.held_back), again.todo) == (
        spans(first.clips),
        spans(first.held_back),
        first.todo,
    )
    Path("datacheck.toml").write_text("[thresholds]\noverlap_seconds = 99\nsecond_voice_seconds = 99\n")
    assert tts_datacheck.fix().held_back == ()


def test_cuts_that_were_made_without_the_model_stay_and_are_heard_later(monkeypatch):
    with monkeypatch.context() as offline:
        offline.setattr(voices, "obtain", refuse)
        first = tts_datacheck.prepare(talk(), trainer="rvc")
    assert any("not checked for a second voice" in item for item in first.todo)
    again = tts_datacheck.fix()
    assert sorted(spans(again.clips + again.held_back)) == spans(first.clips)
    assert spans(first.clips)[-1] in spans(again.held_back)


@pytest.mark.parametrize("earlier", [{}, {"turns_at": []}])
def test_a_talk_is_known_among_cuts_that_were_stored_without_its_turns(earlier):
    record("talk.wav", *(said(number, *[MAN] * (number % 2)) for number in range(6)), pause=1.5)
    first = tts_datacheck.prepare("talk.wav", trainer="rvc")
    (path,) = Path("datacheck-out").rglob("cuts.json")
    stored = json.loads(path.read_bytes())
    path.write_text(json.dumps({key: stored[key] for key in stored.keys() - {"changes_at", "voices"}} | earlier))
    again = tts_datacheck.fix()
    assert (spans(again.clips), again.cutting.talks) == (spans(first.clips), ("talk.wav",))


def test_one_change_of_speaker_makes_a_talk():
    record("talk.wav", said(0), said(1), said(2, MAN), said(3, MAN), pause=0.6)
    assert tts_datacheck.prepare("talk.wav", trainer="rvc").cutting.talks == ("talk.wav",)


def test_pauses_that_only_sound_like_turns_make_no_talk(monkeypatch):
    monkeypatch.setattr(voices, "find_turns", lambda read, pauses, threads: set(pauses[::2]))
    record("alone.wav", *map(said, range(6)), pause=0.6)
    assert tts_datacheck.prepare("alone.wav", trainer="rvc").cutting.talks == ()


def test_one_short_clip_of_the_guests_keeps_a_talk_unsorted_and_is_named():
    guest = [said(1, MAN), said(3, MAN), said(5, MAN)[: RATE * 3 // 2]]
    record("talk.wav", said(0), guest[0], said(2), guest[1], said(4), guest[2], said(6), pause=1.5)
    *others, short = tts_datacheck.prepare("talk.wav", trainer="rvc").clips[1::2]
    for clip in others:
        clip.path.unlink()
    again = tts_datacheck.fix()
    assert (again.cutting.talks, short.path.name in again.todo[0]) == (("talk.wav",), True)
    short.path.unlink()
    assert tts_datacheck.fix().cutting.talks == ()


def test_turns_that_could_not_be_listened_for_are_named_as_not_checked(monkeypatch):
    tts_datacheck.prepare(talk(), trainer="rvc")
    (path,) = Path("datacheck-out").rglob("cuts.json")
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"changes_at": None}))
    monkeypatch.setattr(voices, "obtain", refuse)
    assert any("not checked for a second voice" in item for item in tts_datacheck.fix().todo)
