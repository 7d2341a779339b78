"""On a fork, nothing that rests on the modelled trainer's ways is an error, and a verdict says how sure it is."""

from pathlib import Path

import pytest

import tts_datacheck
from tests.builders import CASES, build_case, edit_json, faults, keywords, speech, tree, write
from tts_datacheck.trainers import TRAINERS


def unconfirmed(scan):
    return sorted({item.rule for item in scan.findings if item.unconfirmed})


def scan_case(case, **options):
    return tts_datacheck.scan(case["target"], case["config"], **keywords(case) | options)


def write_checkout(script, extra=""):
    """Its source names every key of VITS2, as the real one does."""
    names = (".".join(key) for key in sorted(TRAINERS["vits2"].own_keys(Path()).stock))
    Path(script).write_text("".join(f"hps.{name}\n" for name in names) + extra)
    Path("preprocess_audio.py").touch()


@pytest.mark.parametrize("name", [name for name in CASES if name.endswith("/healthy")])
def test_a_healthy_set_of_a_modelled_trainer_is_certain(name):
    case = build_case(name)
    scan, is_configured = scan_case(case), name not in ("f5-tts/healthy", "qwen3-tts/healthy")  # no config or settings
    assert (scan.certain, scan.fork_signs, scan.to_json()["certain"]) == (is_configured, (), is_configured)


@pytest.mark.parametrize(
    ("changes", "rule"),
    [
        ({"train__epochs": ...}, "missing-key"),
        ({"data__sampling_rate": ..., "data__sample_rate": 22050}, "misspelt-key"),
    ],
)
def test_one_slip_is_still_a_fault(changes, rule, vits):
    vits.configure(**changes)
    scan = vits.scan()
    assert ([fault[:2] for fault in faults(scan)], scan.certain) == ([(rule, "AttributeError")], True)


def test_a_fork_of_rvc_with_its_own_keys_is_no_crash_and_the_headline_says_why(datacheck):
    case = build_case("rvc/int16-not-rescaled")
    edit_json(case["config"], data__sampling_rate=..., data__sample_rate=40000, train__epochs=..., model__text_dim=768)
    run = datacheck("scan", case["target"], "--config", case["config"], "--no-audio")
    assert run.code == 0
    assert run.text.startswith(
        "Unsure, as this looks like a fork, and not RVC itself: the config lacks data.sampling_rate"
    )
    assert "Nothing has to be repaired" not in run.text
    scan = scan_case(case)
    assert (scan.certain, unconfirmed(scan)) == (False, ["missing-key", "misspelt-key", "wrong-sample-type"])


def test_a_fork_with_more_settings_keeps_its_switches_and_its_real_faults():
    case = build_case("bert-vits2/healthy")
    edit_json(case["config"], voice_name="a", train__freeze_pitch=False, model__use_duration_discriminator=False)
    scan = scan_case(case)
    assert (scan.verdict, unconfirmed(scan), [item.edits for item in scan.findings if item.edits]) == (
        "ok",
        ["wrong-value"],
        [],
    )
    Path(scan.rows["audio"][1]).unlink()
    assert faults(scan_case(case)) == [("missing-audio", "FileNotFoundError", [2])]


def test_the_trainers_own_checkout_settles_that_absent_keys_are_faults(vits):
    vits.configure(train__epochs=..., train__seed=..., train__remark="mine")
    assert vits.scan().verdict == "ok"
    write_checkout("train.py")
    scan = vits.scan()
    assert ([rule for rule, _, _ in faults(scan)], scan.fork_signs) == (["missing-key"], ())


def test_one_key_that_the_checkout_reads_shows_a_fork_and_is_not_misspelt(vits):
    vits.configure(data__sampling_rate=..., data__sample_rate=22050)
    write_checkout("train.py", "hps.data.sample_rate\n")
    scan = vits.scan()
    assert (scan.verdict, unconfirmed(scan)) == ("ok", ["missing-key"])


@pytest.mark.parametrize(
    ("file", "source", "sign"),
    [
        ("train_nsf.py", "", "the checkout has train_nsf.py, and no train.py"),
        (
            "data_utils.py",
            'load(path + ".emo.npy")',
            "the checkout's loader reads .emo.npy files, which VITS2's does not",
        ),
        ("train_test_split.py", "", None),
        ("data_utils.py", 'path.replace(".wav", ".spec.pt")', None),
    ],
)
def test_a_checkout_can_give_a_fork_away(file, source, sign, vits):
    Path(file).write_text(source)
    scan = vits.scan()
    assert (scan.fork_signs, scan.certain) == ((sign,) if sign else (), sign is None)


@pytest.mark.parametrize(
    ("tail", "is_fork"),
    [("|{n}|1|0", True), ("|||", False), ("|clip {n} once more.|and {n}, in other words.", False)],
)
def test_the_same_extra_columns_in_every_row_show_a_fork(tail, is_fork, vits):
    vits.write([row + tail.format(n=number) for number, row in enumerate(vits.rows)])
    scan = vits.scan()
    assert (bool(scan.fork_signs), scan.verdict) == (is_fork, "ok" if is_fork else "crash")


def test_a_column_of_existing_files_is_not_text(vits):
    vits.as_vits()
    vits.configure(data__text_cleaners=["english_cleaners2"])
    vits.write([f"wavs/{number}.wav|wavs/{number}.wav" for number in range(1, 9)])
    scan = vits.scan()
    assert scan.fork_signs == ("the rows name a file where the transcript belongs",)
    assert not {"unknown-symbol", "not-phonemes"} & {item.rule for item in scan.findings if item.split == "train"}
    assert "unknown-symbol" in scan.not_checked[0]


def test_a_feature_that_no_row_has_is_a_fault_only_in_the_trainers_own_checkout():
    case = build_case("so-vits-svc/healthy")
    for path in Path().rglob("*.soft.pt"):
        path.unlink()
    scan = scan_case(case)
    assert (scan.verdict, unconfirmed(scan)) == ("ok", ["missing-feature"])
    Path("preprocess_hubert_f0.py").touch()
    assert scan_case(case).verdict == "crash"


def test_an_empty_list_is_an_error_on_a_fork_too(vits):
    vits.configure(train__epochs=..., train__seed=...)
    vits.write([])
    scan = vits.scan()
    assert (bool(scan.fork_signs), scan.verdict) == (True, "crash")


def test_repaired_slips_do_not_add_up_to_a_fork(vits):
    vits.configure(data__sample_rate=22050, data__hop_lenght=256, max_text_len=190, _comment="mine")
    assert vits.scan().certain


@pytest.mark.parametrize(
    "scan",
    [
        lambda vits: vits.scan(quick=True),
        lambda vits: tts_datacheck.scan("train.txt"),
        lambda vits: tts_datacheck.scan("wavs"),
        lambda vits: tts_datacheck.scan("wavs", trainer="rvc"),
        lambda vits: Path("wavs/1.wav").unlink() or vits.scan(ignore=["missing-audio"]),
        lambda vits: vits.configure(data__cleaned_text=False, data__text_cleaners=["english_cleaners2"]) or vits.scan(),
    ],
    ids=["quick", "no config", "no trainer", "before preprocessing", "a fault ignored", "cleaners"],
)
def test_what_was_not_looked_at_is_not_certain(scan, vits):
    assert vits.scan(ignore=["noisy"]).certain
    assert not scan(vits).certain


@pytest.mark.parametrize(
    ("flags", "more"), [((), "--trainer and --config"), (("--trainer", "rvc"), "after preprocessing")]
)
def test_a_folder_is_never_called_fit_and_is_told_how_to_check_more(flags, more, vits, datacheck):
    text = datacheck("scan", "wavs", *flags, "--no-audio").text
    whose = "10 rows for the preprocessing of RVC" if flags else "the files of 10 rows."
    assert text.startswith(f"No error was found in {whose}")
    assert (more in text, "Nothing has to be repaired" in text, " fit " in text) == (True, False, False)


def test_every_scan_says_that_it_did_not_listen_and_puts_its_notes_in_words(vits, datacheck):
    text = datacheck("scan", "--config", "config.json", "--no-audio").text
    assert "Not checked: the words and the voice (--listen)" in text
    assert "Notes: empty buckets" in text


STYLE_SECTIONS = {
    "loss_params": "{lambda_mel: 5}",
    "optimizer_params": "{lr: 0.0001}",
    "slmadv_params": "{min_len: 400, max_len: 500}",
}


def styletts2(*sections):
    case = build_case("styletts2/healthy")
    with Path(case["config"]).open("a") as config:
        config.writelines(f"{name}: {STYLE_SECTIONS[name]}\n" for name in sections)
    return case


def test_a_stock_key_is_not_misplaced_for_sharing_its_name():
    case = styletts2(*STYLE_SECTIONS)
    assert [item.rule for item in scan_case(case).findings if item.split is None] == []
    originals = tree()
    tts_datacheck.fix(case["target"], case["config"], apply=True)
    assert tree() == originals


@pytest.mark.parametrize(
    ("sections", "script", "effect"),
    [(("optimizer_params", "slmadv_params"), False, "crash"), ((), True, "crash"), ((), False, "advice")],
)
def test_styletts2_needs_its_sections(sections, script, effect):
    case = styletts2(*sections)
    if script:
        Path("train_finetune.py").touch()
    (finding,) = (item for item in scan_case(case).findings if item.rule == "missing-key")
    assert (finding.effect, finding.edits, "loss_params" in finding.message) == (effect, (), True)


def test_a_forks_repair_guesses_no_command(vits):
    vits.configure(train__epochs=..., train__seed=..., train__remark="mine")
    write("wavs/1.wav", speech(), 16000)
    repair = vits.fix()
    assert repair.train_command == ()
    assert "a training command of its own" in repair.todo[0]


def test_every_built_in_trainer_with_a_config_finds_its_keys():
    """They are found by the trainer's name, so a misnamed file would silently hide every fork."""
    assert {name for name, trainer in TRAINERS.items() if not trainer.own_keys(Path()).stock} == {
        "piper",
        "qwen3-tts",
        "huggingface",
        "generic",
    }
