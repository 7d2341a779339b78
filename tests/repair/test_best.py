"""--best: the clips furthest from every fault stay, with the set's variety."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tts_datacheck
from tests.builders import CASES, RATE, build_case, keywords, speech, tree, write
from tests.recorded import room, song
from tests.repair.test_cleaning import clipped, hummed
from tests.rules.test_acoustics import CLIPS, NOISE, in_room, listed, under
from tts_datacheck import DatacheckError
from tts_datacheck.repair.repairs.best import Candidate, Trait, choose


def voice(seed, noise_db=60, seconds=3):
    clip = speech(seconds, 7 * seed)
    return under(np.resize(NOISE, len(clip)), noise_db, clip)


def staying(repair):
    return sorted(int(Path(path).stem.removeprefix("train")) for path in repair.ranking.filter("is_kept")["path"])


def best(clips, seconds, speakers=None, **options):
    return tts_datacheck.fix(listed(clips, speakers=speakers), trainer="generic", best=seconds / 60, **options)


def test_each_fault_ranks_under_the_clean_clips_and_is_named():
    faulty = [voice(4, 12), hummed(voice(5)), clipped(voice(6), 0.05), in_room(0.9, voice(7))[: 3 * RATE]]
    repair = best([*faulty, *map(voice, range(3))], 9.5)
    assert (staying(repair), repair.after.rows.height) == ([5, 6, 7], 3)
    reasons = repair.ranking.sort("path")["reason"].head(4)
    assert [reason.rpartition(" ")[2] for reason in reasons][1:] == ["hum", "clipping", "reverb"]
    assert pl.read_csv("datacheck-out/ranking.csv")["rank"].to_list() == list(range(1, 8))


def test_each_speaker_has_its_own_minutes():
    clips = [voice(1), voice(2, 15), voice(3, 10), voice(4, 20)]
    assert staying(best(clips, 3.5, ["ana", "ana", "bo", "bo"])) == [1, 4]


def test_a_clip_is_ranked_as_it_is_once_cleaned():
    clips = [hummed(voice(1)), voice(2, 22)]
    assert [staying(best(clips, 3.5, clean=clean)) for clean in (False, True)] == [[2], [1]]


def test_a_copy_ranks_under_a_clip_of_its_own():
    assert staying(best([voice(1), voice(1), voice(2, 30)], 6.5)) == [1, 3]


def test_a_rare_sound_stays_unless_its_clip_is_at_fault():
    listed([*map(voice, range(4)), voice(5, 24), voice(6, 8)])
    text = (
        Path("train.txt")
        .read_text()
        .replace("5.wav|anna|some", "5.wav|anna|ʒome")
        .replace("6.wav|anna|some", "6.wav|anna|θome")
    )
    Path("train.txt").write_text(text, encoding="utf-8")
    repair = tts_datacheck.fix("train.txt", trainer="generic", best=9.5 / 60)
    assert staying(repair)[2:] == [5]
    assert repair.ranking.sort("path")["reason"][4].endswith("it stays for the rare letter or phoneme ʒ")


def test_a_singers_range_stays():
    for number, (pitch, noise) in enumerate([(220, 1)] * 5 + [(660, 8)]):
        write(
            f"set/train{number}.wav",
            np.pad(song(2.4, pitch + number), RATE // 3) + noise * room(9)[: int(2.4 * RATE) + RATE // 3 * 2],
        )
    assert 5 in staying(tts_datacheck.fix("set", best=13 / 60))


def test_short_and_long_clips_stay_beside_better_ones_of_one_length():
    lengths = [("medium", 4)] * 20 + [("short", 1)] * 3 + [("long", 8)] * 3
    clips = [
        Candidate(row, seconds, True, frozenset({Trait(name, 1 / 6)})) for row, (name, seconds) in enumerate(lengths)
    ]
    kept = choose(clips, 60, {})
    assert ({20, 21, 23, 24} <= kept.keys(), sum(lengths[row][1] for row in kept)) == (True, pytest.approx(60, abs=1))


def test_more_minutes_later_bring_clips_back_and_the_option_can_be_forgotten():
    assert best(list(map(voice, range(4))), 3.5).after.rows.height == 1
    assert [tts_datacheck.fix(**given).after.rows.height for given in ({}, {"best": 0.11}, {"reset": True})] == [
        1,
        2,
        4,
    ]
    assert not Path("datacheck-out/ranking.csv").exists()


def test_the_first_bucket_keeps_a_clip_whatever_its_sound(vits):
    for number in range(1, 9):
        write(f"wavs/{number}.wav", voice(number, 10, 2) if number == 1 else voice(number, seconds=4))
    repair = vits.fix(best=0.35, apply=True)
    assert (repair.after.verdict, repair.after.training.buckets) == ("ok", [1, 4])
    assert any("datacheck undo" in item for item in repair.todo)
    assert any("datacheck undo" in item for item in vits.fix(best=5, apply=True).notes)


def test_neither_of_two_texts_for_one_clip_is_good_or_among_the_best(vits):
    vits.set_row(2, "wavs/1.wav|other words.")
    scan = vits.scan()
    others = scan.rows.filter(pl.col("split") == "train", pl.col("line") > 2)["seconds"].sum()
    assert scan.enough.good.seconds == pytest.approx(others, abs=0.01)
    assert "wavs/1.wav" not in vits.fix(best=0.1).after.rows["path"]


def test_rival_texts_for_the_only_short_clip_are_left_to_the_user(vits):
    for number in range(2, 9):
        write(f"wavs/{number}.wav", voice(number, seconds=4))
    vits.set_row(2, "wavs/1.wav|other words.")
    before = tree()
    with pytest.raises(DatacheckError, match="correct or drop the wrong ones"):
        vits.fix(best=5, apply=True)
    assert tree() == before


@pytest.mark.parametrize("options", [{"dedupe": True}, {"drop": "duplicate-audio"}])
def test_no_other_option_keeps_one_of_two_texts_for_it(vits, options):
    vits.set_row(2, "wavs/1.wav|other words.")
    assert "wavs/1.wav" not in vits.fix(best=5, **options).after.rows["path"]


def test_nor_does_dropping_a_leak_into_validation(vits):
    vits.write(["wavs/1.wav|other words."], "val.txt")
    assert "wavs/1.wav" not in vits.fix(best=5, drop="validation-leak").after.rows["path"]


def test_a_row_stays_if_its_rival_goes_for_a_fault_of_its_own(vits):
    vits.set_row(2, "wavs/1.wav|other \ufffd\ufffd words.")
    assert vits.fix(best=5).after.rows.filter(path="wavs/1.wav")["text"].to_list() == ["this is clip b."]


def test_validation_is_filled_up_after_its_rival_text_has_gone(vits):
    vits.write(["wavs/1.wav|other words."], "val.txt")
    after = vits.fix(best=5).after
    assert (after.verdict, "wavs/1.wav" in after.rows["path"]) == ("ok", False)


def test_a_relinked_row_is_ranked_by_its_new_clip(vits):
    write("wavs/3.wav", clipped(voice(3, seconds=1.2), 0.05))
    vits.set_row(4, "wavs/3.wav|words of its own.")
    reasons = dict(vits.fix(best=5, relink=True).ranking["line", "reason"].rows())
    assert ("clipping" in reasons[3], reasons[4].startswith("passes every check")) == (True, True)


@pytest.mark.parametrize("seed", range(3))
def test_no_flawed_clip_stays_by_being_drawn_for_validation(seed):
    listed([voice(number, 60 if number < 4 else 9) for number in range(12)])
    repair = tts_datacheck.fix("train.txt", to="ddsp-svc", best=0.16, seed=seed)
    assert repair.after.rows["snr"].min() > 17


def test_a_piece_of_a_clipped_original_is_clipped_too():
    write("set/train1.wav", clipped(speech(22), 0.1))
    write("set/train2.wav", voice(2))
    options = {"to": "so-vits-svc", "split_long": True, "clean": True}
    ranked = tts_datacheck.fix("set", best=5, **options)
    assert ranked.ranking["reason"].str.ends_with("clipping").to_list() == [False, True, True]
    assert ranked.after.enough.good.seconds == pytest.approx(3)
    assert tts_datacheck.fix("set", drop="clipping", allow_large_drop=True, **options).after.rows.height == 1


@pytest.mark.parametrize("share", [0.75, 0.2])
@pytest.mark.parametrize("name", [name for name in CASES if name.endswith("/healthy")])
def test_the_best_minutes_train_or_are_refused(name, share):
    case = build_case(name)
    whole = tts_datacheck.scan(case.get("target"), case.get("config"), **keywords(case))
    minutes = max(whole.speakers["seconds"].max() * share / 60, 0.01)
    try:
        repair = tts_datacheck.fix(case.get("target"), case.get("config"), **keywords(case), best=minutes, clean=True)
    except DatacheckError as error:
        assert "Give --best more minutes" in str(error)
        assert share < 0.5 or name.startswith("fullsubnet")  # whose rows are exactly one batch
    else:
        assert repair.after.verdict == "ok"


def test_scraps_that_are_too_short_to_judge_do_not_win_over_noisy_sentences():
    sentences = [under(np.resize(NOISE, len(clip)), 13, clip) for clip in CLIPS[:4]]
    scraps = [under(NOISE[: RATE * 3 // 5], 3, clip[RATE : RATE * 8 // 5]) for clip in CLIPS[:4]]
    ranking = tts_datacheck.fix(
        listed([*scraps, *sentences]), trainer="generic", best=5, ignore="speech-rate-outlier"
    ).ranking
    assert ranking.filter(rank=1)["seconds"].item() > 1
