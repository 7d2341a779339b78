"""--clean: each fault goes, the voice stays, and a clip without a fault keeps its bytes."""

import io
import os

import numpy as np
import pytest
import soundfile
import soxr

import tts_datacheck
from tests.builders import RATE, lines_of, tree, write
from tests.recorded import record, song
from tests.rules.test_acoustics import CLIP, CLIPS, NOISE, PLANTED, listed, melody, under
from tts_datacheck.audio import cures
from tts_datacheck.audio.track import Track, store
from tts_datacheck.report import headline, repairs

VOICE = CLIP / 2


def hummed(voice, hertz=50, drift=0.0):
    time = np.arange(len(voice)) / RATE
    phase = 2 * np.pi * np.cumsum(hertz + drift * np.sin(time)) / RATE
    return under(sum(np.sin(number * (phase + 1)) / number for number in range(1, 9)), 20, voice)


def clipped(voice, share):
    top = np.quantile(np.abs(voice), 1 - share)
    return voice.clip(-top, top)


def error_db(sound, voice):
    return 10 * np.log10(np.mean((sound - voice) ** 2) / np.mean(voice**2))


def cleaned(clip, **options):
    repair = tts_datacheck.fix(listed([*CLIPS[:2], clip]), trainer="generic", clean=True, **options)
    return soundfile.read(repair.after.rows["audio"][2])[0], repair


def cures_of(repair):
    return [(item.line, item.reason) for item in repair.changes if item.action == "clean"]


@pytest.mark.parametrize("voice", [CLIP, melody()], ids=["speech", "singing"])
@pytest.mark.parametrize(("hertz", "drift"), [(50, 0), (60.3, 0), (49.8, 0.15)])
def test_hum_ends_35_db_under_the_voice(voice, hertz, drift):
    sound, repair = cleaned(hummed(voice, hertz, drift))
    assert error_db(sound, voice / 2) < -35
    assert (cures_of(repair), lines_of(repair.after, "hum")) == ([(4, "hum")], [])


@pytest.mark.parametrize("voice", [np.r_[CLIP, CLIPS[1]], melody(8)], ids=["speech", "singing"])
@pytest.mark.parametrize(("start", "end"), [(0, 2.5), (2.2, 4.9), (4, 99), (1, 99), (0, 7)])
def test_so_does_hum_that_starts_or_stops_within_the_clip(voice, start, end):
    clip, span = voice / 2, slice(int(start * RATE), int(end * RATE))
    clip[span] = hummed(voice, 60.1)[span]
    sound, repair = cleaned(clip)
    assert error_db(sound, voice / 2) < -35
    assert (lines_of(repair.before, "hum"), lines_of(repair.after, "hum")) == ([4], [])


HIGHER = soxr.resample(CLIP, RATE, RATE / 1.6)  # the sample's own pitch covers all of a buzz


@pytest.mark.parametrize("voice", [HIGHER, HIGHER[: RATE * 16 // 10], melody()], ids=["speech", "short", "singing"])
@pytest.mark.parametrize(
    ("harmonics", "seconds", "down"),
    [
        ((1, 2, 3), 3, -6),
        ((1, 2, 3), 0.8, 0),
        ((1, 2, 3), 0.8, 8),
        ((1, 2, 3), 0.8, 18),
        ((2, 4, 6), 0.8, 8),
        ((2, 4, 6), 3, 8),
    ],
)
def test_a_short_or_loud_burst_is_found_and_taken_out(voice, harmonics, seconds, down):
    time, span = np.arange(len(voice)) / RATE, slice(RATE * 8 // 10, int((0.8 + seconds) * RATE))
    hum, clip = sum(np.sin(2 * np.pi * 50.1 * number * time) / number for number in harmonics), voice / 2
    clip[span] = under(hum, down, voice)[span]
    sound, repair = cleaned(clip)
    assert (lines_of(repair.before, "hum"), lines_of(repair.after, "hum")) == ([4], [])
    assert error_db(sound, voice / 2) < error_db(clip, voice / 2) - 10


def test_two_bursts_of_unlike_levels_both_go():
    voice = np.r_[CLIP, CLIPS[1]]
    clip, hum = voice / 2, hummed(voice) - voice / 2
    for start, gain in ((RATE, 4), (5 * RATE, 1)):
        clip[start:][: 2 * RATE] += gain * hum[start:][: 2 * RATE]
    repair = cleaned(clip)[1]
    assert (cures_of(repair), lines_of(repair.after, "hum")) == ([(4, "hum")], [])


@pytest.mark.parametrize("note", [60, 100])
def test_a_clip_that_is_one_steady_low_note_is_not_wiped_out(note):
    assert cures_of(cleaned(hummed(held(note, 3)))[1]) == []


def sung_low(hertz):
    """A held note with a slight vibrato, between two phrases."""
    time = np.arange(RATE * 3 // 2) / RATE
    phase = 2 * np.pi * np.cumsum(hertz * (1 + np.sin(35 * time) / 90)) / RATE
    note = sum(np.sin(number * phase) / number for number in range(1, 7))
    return np.r_[melody(3), note * melody().std() / note.std() * 0.4, melody(3)]


@pytest.mark.parametrize("mains", [50, 60])
def test_a_note_at_twice_the_mains_is_no_hum_and_hides_none(mains):
    voice = sung_low(2 * mains)
    assert lines_of(tts_datacheck.scan(listed([voice / 2])), "hum") == []
    assert error_db(cleaned(hummed(voice, mains + 0.2))[0], voice / 2) < -35


@pytest.mark.parametrize("hertz", [49, 58.3, 61.7, 98, 123.5])
def test_a_bass_note_near_the_mains_is_no_burst_of_hum(hertz):
    clip = VOICE.copy()
    clip[RATE : 2 * RATE] += held(hertz, 1) / held(hertz, 1).std() * VOICE.std() / 4
    assert lines_of(tts_datacheck.scan(listed([clip])), "hum") == []


@pytest.mark.parametrize(("rule", "faulty"), [("hum", hummed(CLIP)), ("rumble", PLANTED["rumble"])])
@pytest.mark.parametrize(("clean_parts", "lines"), [(2, [2]), (14, [2]), (60, [])])
def test_a_fault_late_in_a_recording_is_found_unless_it_is_only_a_moment_of_it(rule, faulty, clean_parts, lines):
    scan = tts_datacheck.scan(listed([np.concatenate([*[VOICE] * clean_parts, faulty, faulty])]))
    assert lines_of(scan, rule) == lines


def held(hertz, seconds):
    time = np.arange(int(seconds * RATE)) / RATE
    note = sum(np.sin(2 * np.pi * hertz * number * time) / number for number in (1, 2, 3))
    return note * melody().std() / note.std()


def test_a_softly_sung_note_is_not_trimmed():
    clip = np.r_[held(220, 3), held(196, 2) / 50] / 2
    repair = tts_datacheck.fix(listed([*CLIPS[:2], clip]), trainer="generic", trim_silence=True)
    assert (lines_of(repair.before, "long-silence"), repair.after.rows["seconds"][2]) == ([], 5)


@pytest.mark.parametrize("hertz", [100, 120])
def test_a_melody_does_not_split_a_steady_hum_into_parts(hertz):
    voice = melody(6)
    hum = np.sin(2 * np.pi * hertz * np.arange(len(voice)) / RATE)
    assert error_db(cleaned(under(hum, 20, voice))[0], voice / 2) < -45


@pytest.mark.parametrize(("hertz", "note"), [(50, 200), (60, 240), (50, 150)])
def test_a_held_note_stays_where_the_hum_does_start(hertz, note):
    voice = np.r_[melody(4), held(note, 2.5), melody(4)]
    clip, span = voice / 2, slice(int(3.5 * RATE), None)
    clip[span] = hummed(voice, hertz)[span]
    assert error_db(cleaned(clip)[0], voice / 2) < -35


@pytest.mark.parametrize(("hertz", "note"), [(50, 200), (60, 240)])
def test_a_held_note_on_a_harmonic_is_not_taken_for_the_hums_start(hertz, note):
    voice = np.pad(np.r_[held(330, 1), held(note, 2.5), held(294, 1)], RATE // 2)
    voice += np.resize(NOISE, len(voice)) / 1e4
    time = np.arange(len(voice)) / RATE
    even = sum(np.sin(2 * np.pi * hertz * number * time + number) / number for number in (2, 4, 6))
    assert error_db(cleaned(under(even, 20, voice))[0], voice / 2) < -30


@pytest.mark.parametrize(
    ("rule", "clip", "gain"),
    [("dc-offset", VOICE + 0.05, 30), ("rumble", PLANTED["rumble"], 15), ("clipping", clipped(VOICE, 0.01), 2)],
)
def test_the_other_cures_bring_the_clip_nearer_to_the_voice(rule, clip, gain):
    sound, repair = cleaned(clip)
    assert error_db(sound, VOICE) < error_db(clip, VOICE) - gain
    assert (cures_of(repair), lines_of(repair.before, rule), lines_of(repair.after, rule)) == ([(4, rule)], [4], [])


def test_clean_clips_and_originals_keep_their_bytes_and_so_does_what_has_no_cure():
    listed([*CLIPS[:2], hummed(CLIP), clipped(CLIPS[3], 0.1), under(NOISE, 10)])
    before, repair = tree(), tts_datacheck.fix("train.txt", trainer="generic", clean=True)
    is_copy = repair.after.rows["audio"] != repair.before.rows["audio"]
    assert (is_copy.to_list(), tree()) == ([False, False, True, False, False], before)


def test_a_cure_that_is_no_better_is_dropped(monkeypatch):
    monkeypatch.setattr("tts_datacheck.audio.mains.estimate_hum", lambda samples, *_: samples / 5)
    repair = cleaned(hummed(CLIP))[1]
    assert (cures_of(repair), lines_of(repair.after, "hum")) == ([], [4])


def test_an_ignored_rule_cleans_nothing():
    assert cures_of(cleaned(hummed(CLIP) + 0.05, ignore="hum")[1]) == [(4, "dc-offset")]


def test_a_single_word_is_flagged_and_cleaned():
    repair = cleaned(hummed(CLIP[: RATE * 8 // 10]))[1]
    assert (lines_of(repair.before, "hum"), cures_of(repair)) == ([4], [(4, "hum")])


def test_a_clip_whose_hum_the_scan_misses_loses_that_of_its_sitting():
    time = np.arange(RATE * 6 // 10) / RATE
    no_pause = song(2, 330)[RATE // 2 :][: len(time)]
    buzzing = under(np.sin(2 * np.pi * 100 * time) + np.sin(2 * np.pi * 200 * time), 20, no_pause)
    repair = tts_datacheck.fix(listed([*map(hummed, CLIPS[:2]), buzzing]), trainer="generic", clean=True)
    assert (lines_of(repair.before, "hum"), [line for line, _ in cures_of(repair)]) == ([2, 3], [2, 3, 4])


def test_clips_too_short_to_judge_are_named_as_not_checked():
    scan = tts_datacheck.scan(listed([CLIP, CLIP[: RATE * 6 // 10], CLIP[: RATE * 3 // 10]]), trainer="generic")
    assert scan.not_checked[-1] == "Noise, hum and rumble in 2 clips under 0.7 s"
    assert (scan.enough.good.seconds, scan.enough.good.unjudged_seconds) == (round(len(CLIP) / RATE, 2), 0.9)


def test_a_set_of_such_clips_is_neither_green_nor_called_good():
    words = [np.pad(clip[RATE : RATE * 3 // 2], RATE // 20) for clip in CLIPS]
    answer = headline.of_scan(tts_datacheck.scan(listed(words), trainer="generic"))
    assert answer.amount.startswith("0.0 s of") and answer.amount.endswith("are in clips too short to judge.")
    assert answer.tone == "note"


@pytest.mark.parametrize("rate", [16_000, 24_000, 32_000, 40_000, 48_000])
def test_resampling_does_not_change_how_noisy_a_clip_is(rate):
    fan = soxr.resample(soxr.resample(NOISE, RATE, 1000), 1000, RATE)[:RATE]
    sound = soxr.resample(under(np.resize(fan, RATE), 12, CLIP[:RATE]), RATE, 12_000)
    for name, own in (("a", 44_100), ("b", rate)):
        write(f"set/{name}.wav", soxr.resample(sound, 12_000, own), own)
    one, other = tts_datacheck.scan("set").rows["snr"]
    assert other == pytest.approx(one, abs=0.6)


def test_what_the_scan_calls_silence_is_trimmed_whatever_its_offset():
    scan = tts_datacheck.fix(listed([np.pad(CLIP / 2, 2 * RATE) + 0.008]), trainer="generic", trim_silence=True)
    assert (lines_of(scan.before, "long-silence"), lines_of(scan.after, "long-silence")) == ([2], [])


def test_a_click_near_each_end_does_not_keep_the_silence():
    clip = np.pad(CLIP, 2 * RATE)
    clip[RATE // 5 :][:60] = clip[-RATE // 5 :][:60] = NOISE[:60] / 10
    repair = tts_datacheck.fix(listed([clip]), trainer="generic", trim_silence=True)
    assert repair.after.rows["seconds"].item() == pytest.approx(len(CLIP) / RATE, abs=0.3)


@pytest.mark.parametrize(("own", "rate"), [(8000, 48_000), (16_000, 96_000)])
def test_a_low_rate_is_found_under_any_high_one(own, rate):
    write("set/1.wav", soxr.resample(soxr.resample(under(NOISE, 40), RATE, own), own, rate), rate)
    assert lines_of(tts_datacheck.scan("set"), "upsampled") == [1]


def test_a_repair_names_the_option_that_would_save_more(datacheck):
    said = datacheck("fix", listed([*CLIPS[:2], hummed(CLIP)]), "--trainer", "generic", "--out", "mine").text
    assert "`datacheck fix --clean --out mine` can save up to" in said


def test_held_notes_are_not_taken_for_the_hum_of_their_sitting():
    clips = [*map(hummed, CLIPS[:2]), melody(), song(4, 200), song(1, 150)]
    assert [line for line, _ in cures_of(tts_datacheck.fix(listed(clips), trainer="generic", clean=True))] == [2, 3]


def test_padding_stays_silent():
    assert not cleaned(np.pad(hummed(CLIP), RATE // 4))[0][: RATE // 4].any()


def test_a_long_clip_is_cleaned_without_a_seam(monkeypatch):
    monkeypatch.setattr(Track, "BLOCK", 2 * RATE)
    track = cures.subtract_hum(store([hummed(CLIP).astype(np.float32)], RATE, io.BytesIO()), 50)
    assert error_db(track.read(0, track.length), VOICE) < -35


@pytest.mark.parametrize(("options", "stays", "is_named"), [({}, 3, True), ({"clean": True}, 3, False)])
def test_clipping_is_cured_before_resampling_hides_it(options, stays, is_named):
    repair = tts_datacheck.fix(listed([*CLIPS[:2], clipped(VOICE, 0.01)]), to="so-vits-svc", **options)
    assert (repair.after.rows.height, any("Clipping distorts" in item for item in repair.todo)) == (stays, is_named)


def test_only_what_could_not_be_restored_is_dropped():
    listed([*CLIPS[:2], clipped(VOICE, 0.01), clipped(CLIPS[3], 0.1)])
    repair = tts_datacheck.fix("train.txt", to="so-vits-svc", clean=True, drop="clipping")
    assert [item.before[-10:] for item in repair.changes if item.action == "set-aside"] == ["train4.wav"]


def test_prepare_restores_the_peaks_of_a_recording_at_another_rate():
    record("take.wav", CLIPS[0] / 4, clipped(VOICE, 0.01), CLIPS[1] / 4, pause=1.5)
    assert [rule for _, rule in cures_of(tts_datacheck.prepare("take.wav", trainer="rvc", clean=True))] == ["clipping"]


def test_a_repair_in_place_is_undone_and_a_second_changes_nothing(vits):
    write("wavs/1.wav", hummed(CLIP))
    before = tree()
    assert (len(cures_of(vits.fix(clean=True, apply=True))), tts_datacheck.fix(apply=True).changed) == (1, ())
    tts_datacheck.undo()
    assert tree() == before


def test_the_headline_counts_good_speech_and_the_next_command_saves_the_most(datacheck):
    clips = [*CLIPS[:2], hummed(CLIP), under(NOISE, 10), np.pad(CLIPS[3], 2 * RATE)]
    seconds = [len(clip) / RATE for clip in clips]
    good = datacheck("scan", listed(clips), "--trainer", "generic", "--json").json["enough"]["good"]
    assert (60 * good["minutes"], 60 * good["savable_minutes"]) == pytest.approx(
        (sum(seconds[:2]), seconds[2] + seconds[4]), abs=0.1
    )
    said = datacheck("scan", "train.txt", "--trainer", "generic").text
    assert f"{sum(seconds[:2]):.1f} s of {sum(seconds):.1f} s are good." in said
    assert said.endswith("datacheck fix --clean --trim-silence")


def test_a_later_scan_compares_what_a_denoiser_made(datacheck):
    for number, clip in enumerate(CLIPS[:3]):
        write(f"set/{number}.wav", under(np.resize(NOISE, len(clip)), 10, clip))
        write(f"denoised/{number}_DeepFilterNet3.wav", under(np.resize(NOISE, len(clip)), 40 if number else 12, clip))
    assert "DeepFilterNet" in datacheck("scan", "set").text
    for number in range(3):
        write(f"others/take{number}.wav", CLIPS[number][::-1])
    assert "earlier scan" not in datacheck("scan", "others").text
    assert "since an earlier scan: 2 of 3 now pass" in datacheck("scan", "denoised").text


def test_hum_does_not_hide_noise():
    scan = tts_datacheck.scan(listed([hummed(2 * under(NOISE, 13))]), trainer="generic", ignore="hum")
    assert "noisy" in {item.rule for item in scan.findings}


def test_hum_in_one_of_two_channels_is_taken_out():
    loud = hummed(CLIP)
    write("set/1.wav", np.stack([loud, 0.98 * VOICE], axis=1))
    assert [rule for _, rule in cures_of(tts_datacheck.fix("set", clean=True))] == ["hum"]


def test_a_clip_that_is_found_again_is_cleaned(vits):
    write("wavs/3 (1).wav", hummed(CLIP))
    os.remove("wavs/3.wav")
    assert cures_of(vits.fix(relink=True, clean=True)) == [(3, "hum")]


@pytest.mark.parametrize("level", [1, 0.12])
def test_a_held_note_on_the_mains_harmonics_is_no_hum(level):
    sung = np.r_[melody(4), held(150, 2) * level, melody(4)] / 2
    faint = np.sin(2 * np.pi * 50 * np.arange(len(sung)) / RATE) * sung.std() / 300
    assert lines_of(tts_datacheck.scan(listed([sung + faint])), "hum") == []


def test_a_clip_that_cleaning_cannot_cure_is_named(monkeypatch):
    monkeypatch.setattr(cures, "subtract_hum", lambda track, *_: track)
    assert [item.startswith("Cleaning could not cure") for item in cleaned(hummed(CLIP))[1].tasks] == [True]


def test_trimming_is_named_among_what_was_done():
    repair = cleaned(np.pad(VOICE, 2 * RATE), trim_silence=True)[1]
    assert any(line.startswith("Trimmed the silence of") for line in repairs.change_lines(repair))


@pytest.mark.parametrize("offset", [0.006, 0.85])
def test_turning_a_clip_up_does_not_grow_its_offset_into_a_fault(offset):
    repair = tts_datacheck.fix(listed([VOICE / 10 + offset]), trainer="generic", normalize_loudness=-23)
    assert (lines_of(repair.after, "dc-offset"), repair.after.rows["loudness"][0]) == ([], pytest.approx(-23, abs=0.1))
    assert "Set the loudness of 1 clip" in repairs.change_lines(repair)
