"""Other voices, backgrounds, rooms, hum, cut edges and copies: each is found at its line, and can be dropped."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from scipy.signal import fftconvolve

import tts_datacheck
from tests.builders import RATE, SAMPLE, VitsSet, write
from tests.cases.build import waveform
from tts_datacheck import DatacheckError
from tts_datacheck.measure.audio import fingerprint, timbre
from tts_datacheck.measure.audio.acoustics import probe_acoustics
from tts_datacheck.measure.audio.signal import probe_signal
from tts_datacheck.measure.models import ModelUnavailableError
from tts_datacheck.speech import models

CLIPS = [soundfile.read(SAMPLE / "wavs" / f"clip{number:02d}.wav")[0] for number in (1, 2, 4, 5, 6, 8, 9, 11)]
CLIP = CLIPS[2]
TIME = np.arange(len(CLIP)) / RATE
NOISE = np.random.default_rng(0).standard_normal(len(CLIP))
RULES = {"other-voice", "background-sound", "reverb", "hum", "rumble", "cut-off", "near-duplicate"}


def under(sound, decibels, voice=CLIP):
    return (voice + sound * voice.std() / sound.std() * 10 ** (-decibels / 20)) / 2


def in_room(seconds, voice=CLIP):
    response = NOISE[:RATE] * 10 ** (-3 * TIME[:RATE] / seconds)
    wet = fftconvolve(voice, response)
    return wet / np.abs(wet).max() / 2


def mains(hertz):
    return sum(np.sin(2 * np.pi * hertz * harmonic * TIME) / harmonic for harmonic in (1, 2, 3))


def melody(seconds=5):
    """Sung notes with vibrato, on changing vowels, with a breath before and after."""
    time = np.arange(int(seconds * RATE)) / RATE
    pitch = np.array([200, 240, 300, 250, 180])[(time // 0.8).astype(int) % 5] * (1 + np.sin(35 * time) / 80)
    formant = 1000 + 600 * np.sin(2 * time)
    phase = 2 * np.pi * np.cumsum(pitch) / RATE
    voice = sum(np.sin(n * phase) / n / (1 + ((n * pitch - formant) / 300) ** 2) for n in range(1, 20))
    return (
        voice / 2 * np.clip(np.minimum(time - 0.3, seconds - 0.3 - time) * 20, 0, 1) + np.resize(NOISE, len(time)) / 1e4
    )


CHORDS = sum(np.sin(2 * np.pi * note * 1.26 ** (TIME // 0.9 % 4) * TIME) for note in (131, 330, 523, 784))
LOUDEST = int(np.abs(CLIP).argmax())
PLANTED = {
    "other-voice": soxr.resample(CLIP, RATE, RATE / 1.25),
    "background-sound": under(CHORDS, 10),
    "reverb": in_room(0.9),
    "hum": under(mains(50), 20),
    "rumble": under(sum(np.sin(2 * np.pi * hertz * TIME) for hertz in (13, 22, 29)), 10),
    "cut-off": np.r_[CLIPS[3][: RATE // 2] * np.linspace(1, 0, RATE // 2), CLIP[:LOUDEST]],
    "near-duplicate": CLIPS[0][777:] * 0.7,
}


def listed(clips, name="train.txt", speakers=None, text="some words"):
    paths = [f"wavs/{Path(name).stem}{number}.wav" for number in range(1, len(clips) + 1)]
    for path, clip in zip(paths, clips, strict=True):
        write(path, clip)
    rows = zip(paths, speakers or ["anna"] * len(paths), strict=True)
    Path(name).write_text("path|speaker|text\n" + "".join(f"{path}|{who}|{text}\n" for path, who in rows))
    return name


def with_planted(rule):
    return listed([*CLIPS[:2], PLANTED[rule], *CLIPS[3:]])


LISTEN = {"trainer": "generic", "listen": True}


@pytest.fixture(autouse=True)
def no_recogniser(monkeypatch):
    """These checks must run without one."""

    def refuse(*arguments):
        raise ModelUnavailableError("There is no network.")

    monkeypatch.setattr(models, "obtain", refuse)


def found(scan):
    """The clips' numbers, which are one less than their lines."""
    return {item.rule: [line - 1 for line in item.lines] for item in scan.findings if item.rule in RULES}


def test_clean_speech_gets_no_finding():
    assert found(tts_datacheck.scan(listed(CLIPS), **LISTEN)) == {}


@pytest.mark.parametrize("rule", PLANTED)
def test_a_planted_fault_is_found_at_its_line_and_dropped_on_request(rule):
    fix = tts_datacheck.fix(with_planted(rule), drop=[rule], **LISTEN)
    faults = found(fix.before)
    assert faults[rule] == [3]
    assert set(faults) <= {rule, "other-voice"}
    assert fix.before.verdict == "ok"
    assert (fix.after.training.rows, found(fix.after)) == (7, {})


def test_only_the_cheap_checks_run_without_listen():
    scan = tts_datacheck.scan(listed([*CLIPS[:2], *PLANTED.values()]), trainer="generic")
    assert set(found(scan)) == {"hum", "rumble", "cut-off"}
    with pytest.raises(DatacheckError, match="reverb is only checked with --listen"):
        tts_datacheck.fix("train.txt", trainer="generic", drop=["reverb"])


def test_a_second_scan_measures_nothing_again(monkeypatch):
    first = tts_datacheck.scan(with_planted("reverb"), out="out", **LISTEN)
    monkeypatch.setattr("tts_datacheck.measure.audio.acoustics.probe_acoustics", None)
    assert found(tts_datacheck.scan("train.txt", out="out", **LISTEN)) == found(first) != {}


def test_voices_are_compared_within_each_speaker():
    high = [soxr.resample(clip, RATE, RATE / 1.25) for clip in CLIPS[:6]]
    speakers = ["anna"] * 7 + ["ben"] * 6
    assert found(tts_datacheck.scan(listed([*CLIPS[:7], *high], speakers=speakers), **LISTEN)) == {}
    speakers[7:9] = ["anna"] * 2
    assert found(tts_datacheck.scan(listed([*CLIPS[:7], *high], speakers=speakers), **LISTEN)) == {
        "other-voice": [8, 9]
    }


def test_synthetic_tones_get_no_finding():
    tones = [waveform({"rate": RATE, "samples": RATE * (2 + seed % 4)}, seed) for seed in range(12)]
    assert found(tts_datacheck.scan(listed(tones), **LISTEN)) == {}


def test_singing_is_no_music_hum_or_echo_until_it_has_some():
    song, note = melody(), melody(7)[4 * RATE :]
    clips = [
        song,
        under(np.resize(CHORDS, len(song)), 10, melody() * 0.9),
        in_room(1.2, melody(5.5)),
        note[np.abs(note[:200]).argmax() :],  # a cut between two pulses of the voice can go unseen
    ]
    faults = found(tts_datacheck.scan(listed(clips), **LISTEN))
    faults.pop("near-duplicate", None)
    assert faults == {"background-sound": [2], "reverb": [3], "cut-off": [4]}


def test_a_phrase_that_is_cut_on_a_note_is_no_echo():
    assert found(tts_datacheck.scan(listed([melody(7)[: 3 * RATE]]), **LISTEN)) == {"cut-off": [1]}


def test_noise_is_a_background_and_no_echo():
    faults = found(tts_datacheck.scan(listed([under(NOISE, 8)]), **LISTEN))
    assert "background-sound" in faults
    assert "reverb" not in faults


@pytest.mark.parametrize("hertz", [49.9, 60.05])
def test_hum_is_measured(hertz):
    write("hum.wav", under(mains(hertz), 20))
    facts = probe_signal("hum.wav")
    assert (facts["mains_hertz"], facts["hum_level"]) == (round(hertz), pytest.approx(-20, abs=1.5))
    write("whine.wav", under(np.sin(2 * np.pi * 85 * TIME), 20))
    assert "hum_level" not in probe_signal("whine.wav")


def test_clips_that_a_trainer_sliced_by_the_clock_are_not_called_cut_off():
    for number, clip in enumerate(CLIPS):
        write(f"slices/{number}.wav", np.roll(clip, -int(np.abs(clip).argmax()))[: 3 * RATE])
    assert found(tts_datacheck.scan("slices", trainer="generic")) == {}
    slices = [soundfile.read(path)[0] for path in Path("slices").iterdir()]
    assert len(found(tts_datacheck.scan(listed(slices), trainer="generic"))["cut-off"]) == len(CLIPS)


def test_the_whole_recording_is_the_original_and_an_exact_copy_is_not_named_twice():
    soundfile.write("copy.mp3", CLIPS[0], RATE)
    clips = [CLIPS[0][: 2 * RATE], CLIPS[0], soundfile.read("copy.mp3")[0], CLIPS[0], CLIPS[1]]
    assert found(tts_datacheck.scan(listed(clips), **LISTEN))["near-duplicate"] == [1, 3]


def test_a_copy_in_validation_is_a_leak_which_resplit_cures(tmp_path):
    voice = VitsSet(tmp_path, rows=6)
    for number, clip in enumerate([*CLIPS[:7], CLIPS[0][500:] * 0.7], 1):
        write(f"wavs/{number}.wav", clip)
    fix = voice.fix(resplit=True, listen=True)
    assert [item.lines for item in fix.before.findings if item.rule == "validation-leak"] == [(2,)]
    assert "validation-leak" not in [item.rule for item in fix.after.findings]


def test_a_chain_of_overlapping_clips_is_not_one_recording():
    words = np.random.default_rng(0).integers(1, 2**32, 1000, np.uint32)
    windows = [words[start : start + 200].tobytes() for start in range(0, 800, 30)]
    assert fingerprint.sources(windows) == [index // 2 * 2 for index in range(len(windows))]


@pytest.mark.parametrize(
    "samples",
    [np.zeros(RATE), np.full(RATE, 0.3), CLIP[:100], np.r_[1.0, np.zeros(RATE)], np.r_[CLIP, np.nan], CLIP * 1e30],
    ids=["silence", "offset", "short", "click", "nan", "huge"],
)
@pytest.mark.filterwarnings("error")
def test_odd_samples_are_measured_without_an_error(samples):
    write("odd.wav", samples, subtype="FLOAT")
    assert all(np.isfinite(value) for value in probe_acoustics("odd.wav").values() if isinstance(value, float))


@pytest.mark.parametrize("count", [2, 5])
def test_music_behind_the_main_speaker_is_no_other_voice(count):
    clips = [under(np.resize(CHORDS + NOISE / 3, len(clip)), 10, clip) for clip in CLIPS[:count]] + CLIPS[count:]
    rules = {item.rule for item in tts_datacheck.scan(listed(clips), listen=True).findings}
    assert rules & {"other-voice", "background-sound"} == {"background-sound"}


def test_a_voice_that_hides_behind_a_stranger_one_is_found_in_the_same_scan(monkeypatch):
    """Here the most distant clip makes all others look near."""
    monkeypatch.setattr(timbre, "speaker_distance", lambda own: np.r_[np.ones(len(own) - 1), 9 if own[6:] else 1])
    scan = tts_datacheck.scan(listed([*CLIPS[:4], *(clip[::-1] for clip in CLIPS[:4])]), listen=True)
    assert [item.lines for item in scan.findings if item.rule == "other-voice"] == [(8, 9)]
