"""CosyVoice, beyond its recorded cases."""

import os
import pickle
import zipfile
from pathlib import Path

import pytest

import tts_datacheck
from tests.builders import build_case, faults, lines_of, speech, tree, write
from tests.formats import test_kaldi
from tests.repair.test_cuts import decide
from tests.repair.test_pack import start, travel
from tests.variations import put, substitute
from tts_datacheck.config.read import read_config

TRAIN, CONFIG = "data/train", "conf/cosyvoice2.yaml"
LISTS = [Path(TRAIN, name) for name in ("wav.scp", "text", "utt2spk")]


@pytest.fixture(autouse=True)
def healthy():
    build_case("cosyvoice/healthy")


def scan(gpus=None, **settings):
    return tts_datacheck.scan(TRAIN, CONFIG, settings=settings, gpus=gpus)


def fix(**options):
    return tts_datacheck.fix(TRAIN, CONFIG, **options)


def change(name, edit):
    path = Path(TRAIN, name)
    path.write_text(edit(path.read_text(encoding="utf-8")), encoding="utf-8")


def without(name, number):
    change(name, lambda text: "".join(line for line in text.splitlines(True) if f"ann_{number:02d} " not in line))


def test_it_is_told_by_its_config_or_its_own_files_and_takes_no_plain_folder():
    assert (scan().trainer, tts_datacheck.scan(TRAIN).trainer) == ("cosyvoice", "generic")
    assert tts_datacheck.scan("data", CONFIG).training == scan().training
    Path(TRAIN, "utt2embedding.pt").touch()
    assert tts_datacheck.scan(TRAIN).trainer == "cosyvoice"


@pytest.mark.parametrize("name", ["wav.scp", "text", "utt2spk"])
def test_a_blank_line_stops_the_tools(name):
    change(name, lambda text: text + "\n")
    assert faults(scan()) == [("blank-line", "IndexError", [13])]
    assert (fix(apply=True).rows_set_aside, scan().verdict) == (0, "ok")


@pytest.mark.parametrize(("marked", "raises"), [(LISTS[:1], "KeyError"), (LISTS[1:2], "KeyError"), (LISTS, None)])
def test_a_byte_order_mark_joins_the_first_id(marked, raises):
    for path in marked:
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert {finding.raises for finding in scan().findings} - {None} == {raises} - {None}
    repair = fix(apply=True)
    assert (repair.rows_set_aside, scan().verdict, scan().training.rows_trained) == (0, "ok", 12)


def test_a_code_page_is_read_as_meant_and_rewritten():
    said = "今天天气很好，我们一起去公园散步吧。"
    LISTS[1].write_bytes("".join(f"ann_{n:02d} {said}\n" for n in range(1, 13)).encode("gbk"))
    assert ("wrong-encoding", "UnicodeDecodeError", []) in faults(tts_datacheck.scan(TRAIN, CONFIG, platform="linux"))
    assert said in (fix().target / "text").read_text(encoding="utf-8")


def test_the_last_row_of_an_id_wins():
    change("wav.scp", lambda text: text.replace("ann_05 ", "ann_02 "))
    assert (faults(scan()), scan().training.rows_trained) == ([("superseded-row", "drop", [2])], 11)


def test_a_row_without_text_loses_its_own_shard_and_only_it_is_set_aside():
    without("text", 6)
    found = scan(num_utts_per_parquet=4)
    assert (lines_of(found, "lost-shard"), found.training.rows_trained) == ([5, 7, 8], 8)
    repair = fix(settings={"num_utts_per_parquet": 4})
    assert (repair.rows_set_aside, repair.after.verdict) == (1, "ok")


def test_without_extraction_a_missing_clip_loses_its_shard_and_a_long_one_trains():
    os.remove("wavs/c01.wav")
    write("wavs/c12.wav", speech(34))
    found = scan(extract=False, num_utts_per_parquet=2)
    assert faults(found) == [("missing-audio", "drop", [1]), ("lost-shard", "drop", [2])]
    assert ("missing-audio", "LibsndfileError", [1]) in faults(scan())


@pytest.mark.parametrize(
    ("seconds", "found"),
    [
        (0, [("too-short", "RuntimeError", [1])]),
        (0.01, [("too-short", "AssertionError", [1])]),
        (0.99, [("too-short", "drop", [1])]),
        (1, []),
        (30, []),
        (30.1, [("too-long", "damage", [1])]),
        (60.1, [("too-long", "drop", [1])]),
    ],
)
def test_the_limits_on_length(seconds, found):
    write("wavs/c01.wav", speech(61)[: round(seconds * 22050)])
    assert faults(scan())[:1] == found


@pytest.mark.parametrize(("words", "found", "is_unsure"), [(60, [], False), (150, [], True), (201, [1], False)])
def test_rows_near_the_limit_on_tokens_are_unsure(words, found, is_unsure):
    substitute(LISTS[1], "A sailor came home.", "sailor " * words)
    result = scan()
    assert (lines_of(result, "too-many-tokens"), "tokenizer" in "".join(result.not_checked)) == (found, is_unsure)


@pytest.mark.parametrize(
    ("settings", "gpus", "steps"),
    [({"num_workers": 1}, 1, 2), ({"num_workers": 3}, 2, 6), ({"num_utts_per_parquet": 3}, 1, 2)],
)
def test_too_few_shards_are_repeated(settings, gpus, steps):
    assert scan(gpus, **settings).training.steps_per_epoch == steps


def test_an_epoch_under_accum_grad_never_updates():
    substitute(CONFIG, "accum_grad: 2", "accum_grad: 8")
    assert faults(scan()) == [("never-learns", "damage", [])]
    assert read_config(fix().config).get("train_conf.accum_grad") == 4


@pytest.mark.parametrize(
    ("settings", "raises"), [({"num_workers": 0}, "ValueError"), ({"model": "hifigan"}, "TypeError")]
)
def test_flags_that_stop_it(settings, raises):
    assert faults(scan(**settings)) == [("wrong-value", raises, [])]


def test_an_edit_keeps_the_tags_and_follows_references():
    substitute(CONFIG, "max_frames_in_batch: 2000", "max_frames_in_batch: !ref <sample_rate> // 240")
    assert [raises for _, raises, _ in faults(scan())] == ["RuntimeError"]
    before, after = (Path(path).read_text().splitlines() for path in (CONFIG, fix().config))
    assert [new.split(":")[0] for old, new in zip(before, after, strict=True) if old != new] == [
        "  max_frames_in_batch"
    ]


def test_no_tag_is_run():
    Path(CONFIG).write_text(Path(CONFIG).read_text() + "_a: !apply:os.mkdir [ran]\n_b: !ref <_b>\n")
    assert (scan().verdict, read_config(Path(CONFIG)).has("_b"), os.path.exists("ran")) == ("ok", True, False)


def test_version_3_gets_an_instruction_for_each_row():
    substitute(CONFIG, "Qwen2LM", "CosyVoice3LM")
    Path(TRAIN, "instruct").write_text("ann_01 Speak softly.<|endofprompt|>\n")
    assert scan().verdict == "crash"
    fix(apply=True)
    assert (scan().verdict, Path(TRAIN, "instruct").read_text().count("softly")) == ("ok", 12)


def test_a_clip_with_a_space_is_copied_and_a_decoder_gives_way_to_its_file():
    os.rename("wavs/c01.wav", "wavs/take 1.wav")
    change(
        "wav.scp",
        lambda text: text.replace("c01", "take 1").replace("ann_02 ", "ann_02 cat ").replace("c02.wav", "c02.wav |"),
    )
    before = tree()
    assert sorted(faults(scan())) == [("path-form", "LibsndfileError", [2]), ("unusable-name", "LibsndfileError", [1])]
    assert (fix(apply=True).rows_set_aside, scan().verdict) == (0, "ok")
    tts_datacheck.undo()
    assert tree() == before


def test_shards_that_are_older_than_the_lists_are_named():
    Path(TRAIN, "utt2speech_token.pt").touch()
    os.utime(f"{TRAIN}/utt2speech_token.pt", (1, 1))
    assert "missing-step" in [finding.rule for finding in scan().findings]


def test_a_corpus_with_segments_is_cut_and_gets_a_dev_folder():
    write("long.wav", speech(16))
    times = "".join(f"u{n} rec {4 * n - 4} {4 * n - n / 4}\n" for n in range(1, 5))
    source = test_kaldi.folder("corpus", segments=times, utt2spk="", **{"wav.scp": "rec long.wav\n"})
    repair = tts_datacheck.fix(source, to="cosyvoice")
    assert (repair.after.verdict, repair.after.training.rows, repair.validation.name) == ("ok", 3, "dev")
    assert f"{repair.validation.as_posix()}/parquet/data.list" in repair.train_command


def test_the_command_counts_from_the_recipe_and_starts_from_the_checkpoint():
    for name in ("cosyvoice/bin/train.py", "examples/libritts/cosyvoice2/run.sh", "llm.pt"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    command = fix(root="examples/libritts/cosyvoice2", checkpoint="llm.pt").train_command
    assert "../../../cosyvoice/bin/train.py" in command
    assert command[command.index("--checkpoint") + 1].endswith("llm.pt")
    assert "my_voice-" in command[command.index("--model_dir") + 1]


def test_another_list_in_its_folder_is_not_taken_for_wav_scp():
    Path(TRAIN, "instruct").touch()
    Path(TRAIN, "set.jsonl").write_text('{"audio": "wavs/c01.wav", "text": "One."}\n')
    result = tts_datacheck.scan(f"{TRAIN}/set.jsonl")
    assert (result.trainer, result.training.rows) == ("generic", 1)


def test_the_version_is_a_setting():
    assert faults(tts_datacheck.scan(TRAIN, trainer="cosyvoice", settings={"version": 3}))[0][:2] == (
        "missing-list",
        "KeyError",
    )
    for settings, config in (({"version": 3}, CONFIG), ({"version": 4}, None)):
        with pytest.raises(tts_datacheck.DatacheckError, match="version"):
            tts_datacheck.scan(TRAIN, config, trainer="cosyvoice", settings=settings)
    with pytest.raises(tts_datacheck.DatacheckError, match="no trainer named"):
        tts_datacheck.scan(TRAIN, trainer="cosyvoice3")


@pytest.mark.parametrize("has_checkout", [False, True])
def test_a_conversion_for_version_3(has_checkout):
    if has_checkout:
        put("cosyvoice/bin/train.py", text="")
        for version, llm in ((2, "Qwen2LM"), (3, "CosyVoice3LM")):
            recipe = Path(CONFIG).read_text().replace("Qwen2LM", llm)
            put(f"examples/libritts/cosyvoice{version}/conf/cosyvoice{version}.yaml", text=recipe)
    put("list.txt", text="".join(f"wavs/c{n:02d}.wav|A sailor came home.\n" for n in range(1, 13)))
    repair = tts_datacheck.fix("list.txt", to="cosyvoice", settings={"version": 3})
    assert repair.after.verdict == "ok" and (repair.target / "instruct").is_file()
    assert repair.train_steps[1][-1].endswith("Fun-CosyVoice3-0.5B/speech_tokenizer_v3.onnx")


def test_a_row_whose_copy_would_have_a_space_is_named_with_its_cure():
    os.rename("wavs/c01.wav", "wavs/take 1.wav")
    substitute(LISTS[0], "c01", "take 1")
    repair = fix(out="my out")
    assert repair.rows_set_aside == 1 and any("To bring back 1 row (unusable-name)" in item for item in repair.todo)
    assert fix(out="plain").rows_set_aside == 0


def test_segments_are_ignored_where_the_texts_are_of_the_recordings():
    healthy = scan().training
    Path(TRAIN, "segments").write_text("ann_01_a ann_01 0.0 1.5\nann_01_b ann_01 1.5 2.5\n")
    assert (scan().verdict, scan().training) == ("ok", healthy)


def test_an_id_with_two_texts_is_damaged():
    change("text", lambda text: text + "ann_01 A sailor came home.\nann_02 Other words.\n")
    assert faults(scan()) == [("repeated-ids", "damage", [2])]
    assert (fix().rows_set_aside, fix().after.verdict) == (1, "ok")
    kept = fix(decisions=decide({"path": scan().rows["path"][1], "text": "Other words.", "mark": "keep"}))
    assert (kept.rows_set_aside, kept.after.verdict) == (0, "ok")


def test_an_id_that_an_old_pt_file_lacks():
    with zipfile.ZipFile(Path(TRAIN, "utt2embedding.pt"), "w") as saved:
        saved.writestr("archive/data.pkl", pickle.dumps({f"ann_{n:02d}": [0.5] for n in range(1, 12)}, protocol=2))
        saved.writestr("archive/version", "3\n")
    assert (faults(scan()), lines_of(scan(), "missing-feature")) == ([], [12])
    settings = {"extract": False, "num_utts_per_parquet": 2}
    assert faults(scan(**settings)) == [("missing-feature", "drop", [12]), ("lost-shard", "drop", [11])]
    assert (fix(settings=settings).rows_set_aside, fix(settings=settings).after.verdict) == (0, "ok")
    assert (fix(settings=settings, apply=True).rows_set_aside, scan(**settings).verdict) == (1, "ok")


def test_a_pack_refuses_a_place_with_a_space():
    ran = start(travel(fix(pack="set.zip").pack, "a place"))
    assert ran.returncode == 1 and "cuts a path short at a space" in ran.stderr
