"""Style-Bert-VITS2, beyond its recorded cases."""

import shutil
from pathlib import Path

import pytest

import tts_datacheck
from tests.builders import build_case, edit_json, faults, speech, tree, write
from tests.variations import Variation, put, substitute

HOME = "Data/voice"
LIST, CONFIG, ESD = (f"{HOME}/{name}" for name in ("train.list", "config.json", "esd.list"))


def beside(suffix, **spec):
    put(f"{HOME}/wavs/voice-2{suffix}", **spec)


def clip(**changes):
    beside(".wav", audio={"rate": 44100, "samples": 60000, **changes})


def plain(**changes):
    edit_json(CONFIG, **{"data__use_jp_extra": False, "model__use_duration_discriminator": True, **changes})


def validate_on_a_stereo_clip():
    rows = Path(LIST).read_text(encoding="utf-8").splitlines(keepends=True)
    put(f"{HOME}/val.list", text=rows.pop(1))
    put(LIST, text="".join(rows))
    clip(channels=2)


def english_with_a_narrow_feature():
    substitute(LIST, "2.wav|voice|JP", "2.wav|voice|EN")
    beside(".bert.pt", tensor={"shape": [768, 25]})


def without(pattern):
    for path in Path(HOME, "wavs").glob(pattern):
        path.unlink()


EVERY_ROW = [1, 2, 3, 4, 5]
VARIATIONS = {
    "the plain model": Variation(plain, []),
    "absent keys and numbers in quotes": Variation(
        lambda: edit_json(CONFIG, train__seed=..., model__n_heads=..., data__hop_length="512", data__max_text_len=5), []
    ),
    "a word for a number": Variation(
        lambda: edit_json(CONFIG, train__epochs="many"), [("wrong-value", "ValidationError", [7])], False
    ),
    "JP-Extra in the plain script": Variation(
        lambda: None, [("inconsistent-keys", "UnboundLocalError", [33])], options={"script": "train_ms.py"}
    ),
    "the plain model in JP-Extra's script": Variation(
        plain, [("inconsistent-keys", "RuntimeError", [33])], options={"script": "train_ms_jp_extra.py"}
    ),
    "the plain model without its discriminator": Variation(
        lambda: plain(model__use_duration_discriminator=False), [("wrong-value", "UnboundLocalError", [55])]
    ),
    "the plain model without buckets": Variation(
        plain, [("wrong-value", "AttributeError", [])], options={"settings": {"not_use_custom_batch_sampler": True}}
    ),
    "a long clip without buckets": Variation(
        lambda: clip(samples=44100 * 13), [], options={"settings": {"not_use_custom_batch_sampler": True}}
    ),
    "blank line": Variation(lambda: substitute(LIST, "\n", "\n\n"), [("blank-line", "ValueError", [2])]),
    "unknown phone": Variation(lambda: substitute(LIST, "_ k o N", "_ k oo! N"), [("unknown-symbol", "KeyError", [2])]),
    "unknown language": Variation(lambda: substitute(LIST, "|JP|", "|ja|"), [("unknown-language", "KeyError", [1])]),
    "unknown speaker": Variation(lambda: substitute(LIST, "|voice|", "|ben|"), [("unknown-speaker", "KeyError", [1])]),
    "English with a narrow feature": Variation(english_with_a_narrow_feature, [("unknown-language", "damage", [2])]),
    "stereo": Variation(lambda: clip(channels=2), [("not-mono", "NotImplementedError", [2])]),
    "float": Variation(lambda: clip(subtype="FLOAT"), [("wrong-sample-type", "damage", [2])]),
    "stereo in validation": Variation(validate_on_a_stereo_clip, [("not-mono", "NotImplementedError", [1])]),
    "no validation list": Variation(
        lambda: Path(HOME, "val.list").unlink(), [("missing-list", "FileNotFoundError", [])]
    ),
    "short BERT feature": Variation(
        lambda: beside(".bert.pt", tensor={"shape": [1024, 9]}), [("stale-feature", "damage", [2])]
    ),
    "long BERT feature": Variation(
        lambda: beside(".bert.pt", tensor={"shape": [1024, 99]}), [("stale-feature", "RuntimeError", [2])]
    ),
    "no BERT feature at all": Variation(
        lambda: without("*.bert.pt"), [("missing-step", "UnboundLocalError", EVERY_ROW)], False
    ),
    "NaN in a style vector": Variation(
        lambda: beside(".wav.npy", npy={"shape": [256], "nan": True}), [("bad-feature-values", "RuntimeError", [2])]
    ),
    "a stray array": Variation(
        lambda: beside(".f0.npy", npy={"shape": [100]}), [("stray-files", "ValueError", [])], False
    ),
    "a stray array that is skipped": Variation(
        lambda: beside(".f0.npy", npy={"shape": [100]}), [], options={"settings": {"skip_default_style": True}}
    ),
    "a much longer cache": Variation(
        lambda: beside(".spec.pt", tensor={"shape": [1025, 900]}), [("stale-cache", "RuntimeError", [2])]
    ),
}


@pytest.mark.parametrize("name", VARIATIONS)
def test_a_variation_is_predicted_repaired_and_undone(name):
    VARIATIONS[name].check("style-bert-vits2")


@pytest.mark.parametrize("target", [HOME, LIST])
def test_a_healthy_set_is_recognised_and_left_as_it_is(target):
    build_case("style-bert-vits2/healthy")
    originals = tree()
    repair = tts_datacheck.fix(target, apply=True)
    assert (repair.before.trainer, repair.before.certain, repair.changes) == ("style-bert-vits2", True, ())
    assert repair.train_command == ("python", "train_ms_jp_extra.py", "-c", CONFIG, "-m", HOME)
    assert tree() == originals


def raw_set(*rows, files=("a.wav", "calm/b.flac", "c.wav")):
    for seed, name in enumerate(files):
        write(f"{HOME}/raw/{name}", speech(2, seed).repeat(2).reshape(-1, 2), format=name.rpartition(".")[2])
    put(ESD, text="".join(f"{row}\n" for row in rows))


SOUND_ROWS = ("a.wav|anna|EN|One.", "calm/b.wav|anna|EN|Two.", "c.wav|anna|EN|Three.")


@pytest.mark.parametrize("target", [HOME, ESD])
def test_a_raw_set_in_any_audio_format_is_recognised_and_has_no_fault(target):
    raw_set(*SOUND_ROWS)
    repair = tts_datacheck.fix(target)
    assert (repair.before.trainer, faults(repair.before), repair.changes) == ("style-bert-vits2", [], ())
    assert tree(repair.target) == tree(HOME)
    assert repair.train_command[1] == "train_ms.py"


def test_the_parents_raw_list_stays_the_parents():
    raw_set(*SOUND_ROWS)
    put("bert_gen.py", text="")
    assert tts_datacheck.scan(ESD).trainer == "bert-vits2"
    put("style_gen.py", text="")
    assert tts_datacheck.scan(ESD).trainer == "style-bert-vits2"


def test_names_that_preprocessing_would_not_find_are_corrected_in_place():
    raw_set("a|anna|JP|はい。", "calm/b.flac|anna|JP|いいえ。", "Data\\voice\\wavs\\c.wav|anna|JP|またね。")
    repair = tts_datacheck.fix(ESD, apply=True, platform="linux")
    assert faults(repair.before) == [("nothing-to-train", "ValueError", []), ("missing-audio", "drop", [1, 2, 3])]
    names = [row.partition("|")[0] for row in Path(ESD).read_text(encoding="utf-8").splitlines()]
    assert (names, repair.after.verdict) == (["a.wav", "calm/b.wav", "c.wav"], "ok")
    assert "--use_jp_extra" in repair.train_steps[0]
    assert repair.train_command[1] == "train_ms_jp_extra.py"


def test_a_clip_from_elsewhere_is_copied_into_raw_under_a_name_that_is_free():
    write("other/A.wav", speech(2, 9))
    raw_set(*SOUND_ROWS, "other/A.wav|anna|EN|Four.")
    repair = tts_datacheck.fix(ESD, apply=True, platform="linux")
    assert (repair.after.verdict, repair.after.training.rows) == ("ok", 4)
    assert Path(HOME, "raw/A-2.wav").read_bytes() == Path("other/A.wav").read_bytes()


@pytest.mark.parametrize(
    ("row", "settings", "fault"),
    [
        ("d.wav|anna|EN|A | B.", {}, ("wrong-columns", "drop", [4])),
        ("d.wav|anna|FR|Oui.", {}, ("unknown-language", "drop", [4])),
        ("d.wav|anna|FR|Oui.", {"yomi_error": "raise"}, ("unknown-language", "Exception", [4])),
        ("a.wav|anna|EN|Again.", {}, ("superseded-row", "drop", [4])),
        ("e.wav|anna|EN|Gone.", {}, ("missing-audio", "drop", [4])),
        ("d.wav|ben|EN|Four.", {"val_per_lang": 2}, ("wrong-value", "ValueError", [])),
        ("d.wav|ben|EN|Four.", {"val_per_lang": 1}, ("wrong-value", "damage", [])),
    ],
)
def test_what_the_text_step_does_with_a_row(row, settings, fault):
    raw_set(*SOUND_ROWS, row, files=("a.wav", "calm/b.flac", "c.wav", "d.wav"))
    assert faults(tts_datacheck.scan(ESD, settings=settings)) == [fault]


def test_caches_of_an_earlier_run_are_named_before_preprocessing_runs_again():
    build_case("style-bert-vits2/healthy")
    shutil.copytree(f"{HOME}/wavs", f"{HOME}/raw", ignore=shutil.ignore_patterns("*.pt", "*.npy"))
    repair = tts_datacheck.fix(ESD)
    assert "stale-cache" in {item.rule for item in repair.before.findings}
    assert repair.todo[0].startswith("First delete the .spec.pt and .bert.pt files in Data/voice/wavs")


def test_the_plain_template_is_recognised_before_it_has_speakers():
    build_case("style-bert-vits2/healthy")
    plain(data__spk2id=..., model__slm=...)
    assert tts_datacheck.scan(config=CONFIG).trainer == "style-bert-vits2"
