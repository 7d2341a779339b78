"""`prepare` for trainers that need no text: the files that it takes, its cuts at rests, and its own files."""

import json
import os
import sys
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile

import tts_datacheck
from sample_data.synthesise import SENTENCES
from tests.builders import RATE, tree, write
from tests.recorded import band, record, room, song, under
from tts_datacheck import DatacheckError
from tts_datacheck.audio import transcode
from tts_datacheck.speech import models


@pytest.fixture(autouse=True)
def without_the_extra(monkeypatch):
    monkeypatch.setattr(models, "find_spec", lambda _: None)


@pytest.fixture
def decoded(monkeypatch):
    """The names of the recordings that were read."""
    names, decode = [], transcode.decode_track
    monkeypatch.setattr(
        transcode, "decode_track", lambda source, *rest: names.append(Path(source.path).name) or decode(source, *rest)
    )
    return names


def prepare(target="rec", **options):
    return tts_datacheck.prepare(target, **{"trainer": "applio", "jobs": 1} | options)


def film(path, codec, signal=None, picture=False):
    with av.open(path, "w") as file:
        video = picture and file.add_stream("mpeg4", 1, width=16, height=16)
        audio = signal is not None and file.add_stream(codec, 48000, layout="stereo")
        if video:
            file.mux([*video.encode(av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))), *video.encode()])
        if audio:
            frame = av.AudioFrame.from_ndarray(np.float32([signal]), format="flt", layout="mono")
            frame.sample_rate = RATE
            file.mux([*audio.encode(frame), *audio.encode()])


def test_singing_is_cut_at_rests_without_long_silence_or_music():
    parts = record("rec/song.wav", song(7), song(9, 260), room(30), song(6, 330), band(8), pause=1.5)
    result = prepare()
    assert [under(clip, parts) for clip in result.clips] == [[parts[at]] for at in (0, 1, 3)]
    for clip in result.clips:
        (part,) = under(clip, parts)
        assert part.start - 0.3 < clip.start < part.start and part.end < clip.end < part.end + 0.3
    ((music, reason),) = [(under(clip, parts), clip.reason) for clip in result.held_back]
    assert music == [parts[4]] and "music" in reason
    assert result.after.verdict == "ok"


def test_a_note_without_a_rest_is_set_aside_whole():
    record("rec/song.wav", song(5), song(35), pause=1.5)
    result = prepare()
    assert (len(result.clips), [clip.reason for clip in result.held_back]) == (
        1,
        ["It runs for 35 s without a pause to cut at"],
    )
    assert "held-back-clip" in {finding.rule for finding in result.review.findings}


def add_uneven_noise(path, parts):
    """A room 31 dB under the voice, whose noise sinks far lower for a moment in each pause."""
    signal = soundfile.read(path)[0]
    loud = np.percentile(signal[: len(signal) // 350 * 350].reshape(-1, 350).std(axis=1), 95)
    noise = np.random.default_rng(2).normal(0, loud * 10 ** (-31 / 20), len(signal))
    for part in parts:
        noise[round((part.end + 0.1) * RATE) : round((part.end + 0.2) * RATE)] /= 10
    write(path, signal + noise)


def test_speech_in_uneven_noise_is_cut_at_its_short_pauses():
    parts = record("rec/talk.wav", *SENTENCES[:12], pause=0.3)
    clean = soundfile.read("rec/talk.wav")[0]
    add_uneven_noise("rec/talk.wav", parts)
    result = prepare(trainer="rvc")
    assert parts[-1].end > 30 and not result.held_back
    assert [part for clip in result.clips for part in under(clip, parts)] == parts
    for cut in (round(clip.end * RATE) for clip in result.clips[:-1]):
        assert clean[cut - RATE // 50 : cut + RATE // 50].std() < 0.003  # between sentences, or at a comma


def test_a_soft_passage_of_a_long_note_is_no_rest():
    note = song(35)
    note[3 * RATE : 5 * RATE] *= 10 ** (-30 / 20)
    record("rec/song.wav", song(5), note, pause=1.5)
    assert [clip.reason for clip in prepare().held_back] == ["It runs for 35 s without a pause to cut at"]


@pytest.mark.parametrize(
    ("name", "codec", "picture"), [("a.mp4", "aac", True), ("a.m4a", "aac", False), ("a.webm", "libopus", False)]
)
def test_video_and_phone_files(name, codec, picture):
    film(name, codec, np.concatenate([room(2), song(5), room(2)]), picture)
    (clip,) = prepare(name).clips
    assert (clip.start, clip.end) == pytest.approx((1.78, 7.22), abs=0.08)
    assert (soundfile.info(clip.path).channels, soundfile.info(clip.path).samplerate) == (1, 48000)


def test_subfolders_name_speakers_and_what_is_passed_over_is_listed(datacheck):
    record("rec/Ana/day 1/歌.wav", song(5), script="la la")
    record("rec/Bo/歌.wav", song(5, 150))
    write("rec/Bo/silent.wav", np.zeros(RATE))
    film("rec/mute.mp4", None, picture=True)
    Path("rec/notes.txt").write_text("buy strings", encoding="utf-8")
    Path("rec/Bo/歌.pdf").write_bytes(b"%PDF-1.7")
    Path("rec/cover.docx").write_bytes(b"PK\3\4")
    result = prepare(trainer="so-vits-svc")
    assert [clip.speaker for clip in result.clips] == ["Ana", "Bo"]
    assert {path.name: reason for path, reason in result.passed_over.items()} == {
        "cover.docx": "it is a text, and no recording has its name",
        "mute.mp4": "it holds no sound that can be decoded",
        "notes.txt": "it is a text, and no recording has its name",
        "silent.wav": "it is silent",
        "歌.pdf": "this trainer needs no text",
        "歌.txt": "this trainer needs no text",
    }
    assert "Skipped rec/Bo/silent.wav: it is silent" in datacheck("prepare", "rec", "--trainer", "so-vits-svc").text


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_a_recording_whose_name_is_in_a_code_page_is_not_lost_silently(datacheck):
    record("rec/a.wav", song(5))
    Path(os.fsdecode(b"rec/\xb8\xe8.wav")).write_bytes(Path("rec/a.wav").read_bytes())
    (passed,) = datacheck("prepare", "rec", "--trainer", "rvc", "--json").json["passed_over"]
    assert "Rename it" in passed["reason"]


def test_a_recording_past_the_limit_is_refused_before_it_is_decoded(decoded):
    write("rec/days.wav", np.zeros(50 * 3600), rate=1)
    with pytest.raises(DatacheckError, match=r"days\.wav: it lasts 50\.0 hours, and the limit is 48"):
        prepare()
    assert decoded == []


def test_a_later_run_reads_only_what_changed(decoded):
    for pitch in (200, 250, 300):
        record(f"rec/{pitch}.wav", song(5, pitch))
    prepare()
    record("rec/350.wav", song(5, 350))
    record("rec/250.wav", song(6, 250))
    Path("rec/300.wav").unlink()
    decoded.clear()
    result = prepare()
    assert decoded == ["250.wav", "350.wav"]
    assert [(clip.source.stem, round(clip.end - clip.start)) for clip in result.clips] == [
        ("200", 5),
        ("250", 6),
        ("350", 5),
    ]
    assert len(list(result.target.rglob("*.wav"))) == 3


def test_a_clip_that_an_interruption_left_unwritten_is_written():
    record("rec/a.wav", song(5), song(5, 300), pause=1.5)
    prepare()
    before = tree("datacheck-out/clips")
    next(Path("datacheck-out/clips").rglob("*.wav")).unlink()
    prepare()
    assert tree("datacheck-out/clips") == before


def test_its_own_output_is_never_taken_for_a_recording():
    record("a.wav", song(5))
    assert [[clip.source.name for clip in prepare(".").clips] for _ in range(2)] == [["a.wav"]] * 2


def test_a_newer_record_of_cuts_is_refused_and_kept():
    record("rec/a.wav", song(5))
    prepare()
    (path,) = Path("datacheck-out/clips").rglob("cuts.json")
    newer = json.dumps(json.loads(path.read_bytes()) | {"version": 99})
    path.write_text(newer, encoding="utf-8")
    with pytest.raises(DatacheckError, match="newer"):
        prepare()
    assert path.read_text(encoding="utf-8") == newer


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rec"], "with --trainer"),
        (["gone", "--trainer", "rvc"], "gone does not exist"),
        (["rec/a.txt", "--trainer", "rvc"], "is a script"),
        (["rec", "--trainer", "rvc", "--out", "rec"], "Choose another --out"),
        (["rec", "--trainer", "rvc", "--decisions", "gone.json"], "gone.json"),
        (["rec/empty.wav", "--trainer", "rvc"], "nothing to cut"),
    ],
)
def test_a_wrong_call_gets_one_message(datacheck, arguments, message):
    record("rec/a.wav", song(2), script="la")
    Path("rec/empty.wav").touch()
    before = tree("rec")
    run = datacheck("prepare", *arguments)
    assert (run.code, tree("rec")) == (2, before)
    assert message in " ".join(run.err.split())


def test_when_every_clip_is_set_aside_the_report_still_lets_them_be_kept(datacheck):
    record("rec/a.wav", band(6))
    run = datacheck("prepare", "rec", "--trainer", "applio")
    assert run.code == 1 and run.text.startswith("Every clip was set aside")
    assert "Most of a.wav sounds like music" in run.text and "Then train" not in run.text
    result = prepare()
    rows = [{"path": path, "mark": "keep"} for path in result.review.rows["path"]]
    Path("decisions.json").write_text(json.dumps({"version": 1, "rows": rows}), encoding="utf-8")
    again = datacheck("fix", "--decisions", "decisions.json", "--json").json
    assert (len(again["clips"]), again["after"]["trainer"]) == (1, "applio")
