"""Advice on sound: each planted fault is found at its line, and nothing else is."""

import shutil
from pathlib import Path

import numpy as np
import pyloudnorm
import pytest
import soundfile
import soxr
from scipy.signal import butter, lfilter

import tts_datacheck
from tests.builders import RATE, VitsSet, lines_of, speech, write
from tts_datacheck import DatacheckError
from tts_datacheck.measure.audio.signal import probe_signal

CLIP = speech(3, seed=3)
NOISE = np.random.default_rng(0).standard_normal(len(CLIP))
PLANTED = {
    "clipping": (CLIP * 6).clip(-1, 1) / 5,
    "dc-offset": CLIP + 0.05,
    "loudness-outlier": CLIP / 8,
    "noisy": CLIP + NOISE * CLIP.std() / 3,
    "upsampled": soxr.resample(soxr.resample(CLIP, RATE, 8000), 8000, RATE),
}


def warnings(scan):
    return [(item.rule, list(item.lines)) for item in scan.findings if item.severity != "note"]


@pytest.fixture
def voice(tmp_path):
    """Twelve clips of about 3 s, with texts to match."""
    built = VitsSet(tmp_path, rows=12)
    for number in range(1, 15):
        write(f"wavs/{number}.wav", speech(2.7 + number / 25, number))
    return built


def test_clean_speech_gets_no_warning(voice):
    assert warnings(voice.scan()) == []


@pytest.mark.parametrize("rule", PLANTED)
def test_a_planted_fault_is_found_at_its_line(rule, voice):
    write("wavs/3.wav", PLANTED[rule])
    scan = voice.scan()
    assert (warnings(scan), scan.verdict) == ([(rule, [3])], "ok")


@pytest.mark.parametrize(
    ("trainer", "recorded", "stored", "is_muffled"),
    [
        ("piper", 22050, 44100, False),
        ("piper", 8000, 8000, True),
        ("coqui-xtts", 22050, 48000, False),
        ("coqui-xtts", 16000, 16000, True),
        ("f5-tts", 22050, 48000, False),
        ("f5-tts", 16000, 16000, True),
        ("gpt-sovits-s2", 16000, 16000, True),
        ("styletts2", 16000, 16000, True),
        ("rvc", 22050, 22050, True),
        ("fullsubnet", 16000, 48000, False),
        ("generic", 16000, 16000, False),
    ],
)
def test_bandwidth_is_judged_at_the_rate_of_training(trainer, recorded, stored, is_muffled):
    write("a.wav", soxr.resample(soxr.resample(CLIP + NOISE / 3000, RATE, recorded), recorded, stored), stored)
    Path("list.jsonl").write_text('{"audio_filepath": "a.wav", "text": "Hello."}\n', encoding="utf-8")
    assert bool(lines_of(tts_datacheck.scan("list.jsonl", trainer=trainer), "upsampled")) is is_muffled


@pytest.mark.parametrize(("at", "place"), [(0, "at the start"), (RATE, "in the middle"), (len(CLIP), "at the end")])
def test_a_long_silence_is_placed(at, place, voice):
    write("wavs/3.wav", np.insert(CLIP, at, NOISE[: 2 * RATE] * 1e-4))
    scan = voice.scan()
    assert warnings(scan) == [("long-silence", [3])]
    assert place in scan.findings[0].to_json()["examples"][0]["detail"]


def test_a_transcript_that_cannot_belong_to_its_clip(voice):
    voice.set_row(5, "wavs/5.wav|" + "far too many words for it " * 4)
    assert warnings(voice.scan()) == [("speech-rate-outlier", [5])]


def test_loudness_is_judged_within_each_speaker(tmp_path):
    built = VitsSet(tmp_path, rows=16)
    built.with_speakers([0] * 11 + [1] * 5)
    for number in range(12, 17):
        write(f"wavs/{number}.wav", speech(1.5, number) / 8)
    assert lines_of(built.scan(), "loudness-outlier") == []


def test_duplicates_are_found_by_content_and_a_leak_is_a_note(voice):
    shutil.copy("wavs/2.wav", "wavs/7.wav")
    shutil.copy("wavs/4.wav", "wavs/13.wav")
    scan = voice.scan()
    assert warnings(scan) == [("duplicate-audio", [2, 7])]
    assert "different transcripts" in scan.findings[0].message
    assert lines_of(scan, "validation-leak", "validation") == [1]


def sung(hertz, rate, vibrato=0.02):
    time = np.arange(4 * rate) / rate
    phase = 2 * np.pi * np.cumsum(hertz * (1 + vibrato * np.sin(2 * np.pi * 5.5 * time))) / rate
    tone = sum(np.sin(harmonic * phase) / harmonic**1.5 for harmonic in range(1, 25) if harmonic * hertz < rate / 2.2)
    return 0.3 * tone + 3e-4 * np.random.default_rng(hertz).standard_normal(len(time))


@pytest.mark.parametrize("rate", [22050, 44100])
def test_long_sung_tones_get_no_warning(rate):
    for hertz in (82, 110, 165, 220, 330, 440, 660):
        write(f"songs/{hertz}.wav", sung(hertz, rate), rate)
    assert warnings(tts_datacheck.scan("songs")) == []


def test_pitch_gives_each_singers_range():
    for name, hertz in (("alto/a", 220), ("alto/b", 330), ("bass/a", 98)):
        write(f"songs/{name}.wav", sung(hertz, RATE, vibrato=0))
    ranges = tts_datacheck.scan("songs", pitch=True).speakers.select("speaker", "pitch_low", "pitch_high").rows()
    assert ranges == [
        ("alto", pytest.approx(220, 0.02), pytest.approx(330, 0.02)),
        ("bass", pytest.approx(98, 0.02), pytest.approx(98, 0.02)),
    ]


def test_the_hiss_of_an_s_is_no_pitch():
    noise = np.random.default_rng(0).standard_normal(RATE)
    hiss = lfilter(*butter(2, (6600, 7400), "bandpass", fs=RATE), noise)
    write("clips/a.wav", np.r_[sung(220, RATE)[:RATE], hiss / hiss.std() / 10])
    assert tts_datacheck.scan("clips", pitch=True).speakers["pitch_high"][0] < 240


@pytest.mark.parametrize(
    ("rate", "channels", "seconds"),
    [(8000, 1, 1.23), (22050, 1, 0.41), (44100, 2, 3.07), (48000, 1, 50), (96000, 5, 3)],
)
def test_loudness_equals_pyloudnorm_also_when_streamed(rate, channels, seconds):
    signal = np.stack([speech(seconds * rate / RATE, seed) for seed in range(channels)], axis=1)
    write("a.wav", signal, rate)
    theirs = pyloudnorm.Meter(rate).integrated_loudness(soundfile.read("a.wav")[0])
    assert probe_signal("a.wav")["loudness"] == pytest.approx(theirs, abs=0.001)


def test_speaker_balance_and_rare_symbols_are_notes(vits):
    vits.write(
        [f"wavs/{index % 8 + 1}.wav|{int(index == 9)}|{'zeal' if index == 4 else 'hello'}" for index in range(250)]
    )
    vits.configure(data__n_speakers=2, model__gin_channels=256)
    notes = {item.rule: item for item in vits.scan(quick=True).findings if item.severity == "note"}
    assert notes["rare-symbol"].lines == (5,)
    assert "the audio of 1" in notes["speaker-imbalance"].message


def test_thresholds_and_ignored_rules_come_from_datacheck_toml(voice):
    write("wavs/3.wav", CLIP + 0.05)
    write("wavs/4.wav", PLANTED["noisy"])
    Path("datacheck.toml").write_text('version = 1\nignore = ["noisy"]\n[thresholds]\ndc_offset = 0.1\n')
    assert warnings(voice.scan()) == []
    Path("datacheck.toml").write_text("[thresholds]\ndc_ofset = 0.1\n")
    with pytest.raises(DatacheckError, match="unknown key, dc_ofset"):
        voice.scan()


def test_quick_says_what_it_skipped(voice):
    write("wavs/3.wav", CLIP * 0)
    scan = voice.scan(quick=True)
    assert scan.verdict == "ok"
    assert {"silent-audio", "clipping", "noisy", "loudness-outlier", "speech-rate-outlier"} <= set(
        scan.not_checked[0].replace(",", "").split()
    )


def test_short_clean_clips_without_a_pause_are_not_called_noisy_but_hiss_in_one_is():
    for number in range(40):
        write(f"clips/{number:02d}.wav", speech(0.4 + number / 40, number))
    clip = speech(1)
    write("clips/hiss.wav", clip + NOISE[: len(clip)] * clip.std() / 3)
    assert lines_of(tts_datacheck.scan("clips"), "noisy") == [41]


def test_a_clip_that_lies_wholly_above_zero_is_not_clipped():
    write("offset.wav", speech() / 4 + 0.5)
    assert probe_signal("offset.wav")["clipped"] == 0
