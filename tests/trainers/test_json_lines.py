"""Qwen3-TTS and VoxCPM: their lists, their limits and their reference clips."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import yaml
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers

import tts_datacheck
from tests.builders import RATE, build_case, edit_json, faults, keywords, lines_of, speech, tree, write
from tests.repair.test_cuts import decide
from tests.repair.test_pack import arrive, scan_unpacked
from tests.variations import put, substitute

QWEN, VOX = "qwen3-tts", "voxcpm"
LISTS = {QWEN: Path("train_raw.jsonl"), VOX: Path("data/train.jsonl")}
NO_TABLE, NOT_JSON, ALL = "DatasetGenerationError", "JSONDecodeError", list(range(1, 10))


def read(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]


def save(path, records):
    Path(path).write_text("".join(f"{json.dumps(record)}\n" for record in records), encoding="utf-8")


def healthy(trainer):
    case = build_case(f"{trainer}/healthy")
    return {"target": case["target"], "config": case["config"], **keywords(case)}


def change(trainer, lines, **values):
    """`...` removes a key."""
    records = [record | values if line in lines else record for line, record in enumerate(read(LISTS[trainer]), 1)]
    save(LISTS[trainer], [{key: value for key, value in record.items() if value is not ...} for record in records])


def repaired(given, **options):
    """It trains, and a second repair changes nothing."""
    repair = tts_datacheck.fix(**given, **options)
    assert repair.after.verdict == "ok", repair.todo
    again = {"target": repair.target, "config": repair.config, "trainer": repair.after.trainer}
    assert tts_datacheck.fix(**again, settings=repair.settings, out="again").changes == ()
    return repair


def second_line(edit):
    return lambda lines: "\n".join([lines[0], edit(lines[1]), *lines[2:]])


SAVED = {
    "crlf": (lambda lines: "\r\n".join(lines), [], []),
    "bom": (lambda lines: "\ufeff" + "\n".join(lines), [("byte-order-mark", NOT_JSON, [1])], []),
    "later bom": (second_line("\ufeff{}".format), *([("byte-order-mark", end, [2])] for end in (NOT_JSON, NO_TABLE))),
    "blank": (second_line(" \n{}".format), [("blank-line", NOT_JSON, [2])], []),
    "comment": (second_line("# b\n{}".format), *([("non-data-line", end, [2])] for end in (NOT_JSON, NO_TABLE))),
    "comma": (second_line("{},".format), *([("broken-json", end, [2])] for end in (NOT_JSON, NO_TABLE))),
    "python": (
        second_line(lambda line: str(json.loads(line))),
        *([("broken-json", end, [2])] for end in (NOT_JSON, NO_TABLE)),
    ),
    "indented": (
        second_line(lambda line: json.dumps(json.loads(line), indent=1)),
        [("broken-json", NOT_JSON, [2])],
        [],
    ),
    "joined": (lambda lines: lines[0] + "\n".join(lines[1:]), [("broken-json", NOT_JSON, [1, 1])], []),
    "array": (lambda lines: f"[{','.join(lines)}]", [("broken-json", NOT_JSON, ALL)], []),
    "nan": (second_line(lambda line: line[:-1] + ', "mos": NaN}'), [], [("broken-json", NO_TABLE, [2])]),
}


@pytest.mark.parametrize("trainer", LISTS)
@pytest.mark.parametrize("name", SAVED)
def test_a_list_is_judged_as_saved_and_repaired_as_meant(name, trainer):
    given, (saved, *expected) = healthy(trainer), SAVED[name]
    meant = [record["text"] for record in read(LISTS[trainer])]
    LISTS[trainer].write_bytes(saved(LISTS[trainer].read_text(encoding="utf-8").splitlines()).encode())
    assert faults(tts_datacheck.scan(**given)) == expected[trainer == VOX]
    assert [record["text"] for record in read(repaired(given).target)] == meant


@pytest.mark.parametrize(("trainer", "error"), [(QWEN, "UnicodeDecodeError"), (VOX, NO_TABLE)])
def test_utf16_is_rewritten(trainer, error):
    given = healthy(trainer)
    LISTS[trainer].write_text(LISTS[trainer].read_text(encoding="utf-8"), encoding="utf-16")
    assert [fault[:2] for fault in faults(tts_datacheck.scan(**given))] == [("wrong-encoding", error)]
    assert repaired(given).after.training.rows == 9


def test_a_code_page_crashes_the_preparation_under_utf8():
    given, said = healthy(QWEN), "今天天气很好，我们一起去公园散步吧。"
    LISTS[QWEN].write_text(LISTS[QWEN].read_text(encoding="utf-8").replace("A sailor came home.", said), encoding="gbk")
    assert faults(tts_datacheck.scan(**given, platform="linux"))[0][:2] == ("wrong-encoding", "UnicodeDecodeError")
    assert read(repaired(given, encoding="gbk").target)[0]["text"] == said


def test_the_backslashes_of_a_windows_path_are_read_as_meant():
    given = healthy(QWEN)
    substitute(LISTS[QWEN], "./data/c02.wav", r".\data\c02.wav")
    assert ("broken-json", NOT_JSON, [2]) in faults(tts_datacheck.scan(**given))
    assert repaired(given).after.training.rows_trained == 9


def odd_files():
    write("nan.wav", np.where(np.arange(100_800) == 500, np.nan, 0.3 * np.sin(np.arange(100_800))), 24000, "FLOAT")
    write("empty.wav", np.zeros(0), 24000)
    write("short.wav", speech(0.015), 24000)
    Path("text.wav").write_text("no sound")


@pytest.mark.parametrize(
    ("trainer", "values", "fault", "rows"),
    [
        (QWEN, {"audio": ...}, ("missing-field", "KeyError"), 8),
        (QWEN, {"text": ...}, ("missing-field", "KeyError"), 8),
        (QWEN, {"text": ..., "transcript": "So it is."}, ("missing-field", "KeyError"), 9),
        (QWEN, {"audio": "nan.wav"}, ("non-finite-audio", "ParameterError"), 9),
        (QWEN, {"audio": "empty.wav"}, ("too-short", "IndexError"), 8),
        (QWEN, {"audio": "text.wav"}, ("unreadable-audio", "NoBackendError"), 8),
        (QWEN, {"ref_audio": None}, ("missing-reference", "TypeError"), 9),
        (QWEN, {"ref_audio": "gone.wav"}, ("missing-reference", "FileNotFoundError"), 9),
        (QWEN, {"ref_audio": "nan.wav"}, ("unusable-reference", "ParameterError"), 9),
        (QWEN, {"ref_audio": "short.wav"}, ("unusable-reference", "RuntimeError"), 9),
        (VOX, {"audio": ...}, ("missing-field", "TypeError"), 8),
        (VOX, {"text": ...}, ("missing-field", "ValueError"), 8),
        (VOX, {"text": None}, ("missing-field", "ValueError"), 8),
        (VOX, {"text": ""}, ("empty-text", "damage"), 8),
        (VOX, {"text": 1984}, ("mixed-key", NO_TABLE), 9),
        (VOX, {"audio": "nan.wav"}, ("non-finite-audio", "ParameterError"), 9),
        (VOX, {"audio": "empty.wav"}, ("too-short", "RuntimeError"), 8),
        (VOX, {"audio": "text.wav"}, ("unreadable-audio", "LibsndfileError"), 8),
        (VOX, {"ref_audio": "gone.wav"}, ("missing-reference", "FileNotFoundError"), 9),
        (VOX, {"ref_audio": ""}, ("missing-reference", "IsADirectoryError"), 9),
        (VOX, {"ref_audio": "text.wav"}, ("unusable-reference", "LibsndfileError"), 9),
        (VOX, {"ref_audio": "nan.wav"}, ("unusable-reference", "ParameterError"), 9),
    ],
    ids=str,
)
def test_a_faulty_row(trainer, values, fault, rows):
    given = healthy(trainer)
    odd_files()
    change(trainer, [2], **values)
    found = faults(tts_datacheck.scan(**given))
    assert (*fault, [2]) in found and {line for *_, lines in found for line in lines} == {2}
    assert repaired(given).after.training.rows_trained == rows


@pytest.mark.parametrize(("trainer", "error"), [(QWEN, "ValueError"), (VOX, NO_TABLE)])
def test_an_empty_list(trainer, error):
    given = healthy(trainer)
    LISTS[trainer].write_text("")
    assert faults(tts_datacheck.scan(**given)) == [("nothing-to-train", error, [])]


@pytest.mark.parametrize("trainer", LISTS)
def test_unknown_keys_stay(trainer):
    given = healthy(trainer)
    change(trainer, ALL, mood={"calm": [1, "é"]})
    substitute(LISTS[trainer], "}\n", "},\n")
    assert [record["mood"] for record in read(repaired(given).target)] == [{"calm": [1, "é"]}] * 9


def test_paths_count_from_the_working_folder_and_a_repair_finds_clips_and_reference():
    healthy(QWEN)
    os.mkdir("set")
    for name in ("data", LISTS[QWEN]):
        shutil.move(name, "set")
    given = {"target": "set/train_raw.jsonl", "trainer": QWEN}
    assert ("missing-audio", "FileNotFoundError", ALL) in faults(tts_datacheck.scan(**given))
    assert {record["ref_audio"] for record in read(repaired(given).target)} == {"set/data/ref.wav"}


def test_detection():
    healthy(QWEN)
    assert tts_datacheck.scan(LISTS[QWEN]).trainer == QWEN
    change(QWEN, ALL, ref_audio=...)
    assert tts_datacheck.scan(LISTS[QWEN]).trainer == "generic"
    healthy(VOX)
    assert tts_datacheck.scan(config="finetune.yaml").trainer == VOX


def test_references_of_one_length_batch_and_any_do_alone():
    given = healthy(QWEN)
    write("other.wav", np.resize(speech(5), 100_800 + 50), 24000)
    change(QWEN, [2], ref_audio="other.wav")
    assert tts_datacheck.scan(**given).verdict == "ok"
    change(QWEN, [3], ref_audio="data/c03.wav")
    assert faults(tts_datacheck.scan(**given)) == [("uneven-references", "RuntimeError", [])]
    assert tts_datacheck.scan(**given, batch_size=1).verdict == "ok"
    assert {Path(record["ref_audio"]).name for record in read(repaired(given).target)} == {"ref.wav"}


def test_the_users_reference_is_converted_and_applied_and_undone(datacheck):
    case = build_case("qwen3-tts/reference-not-24k")
    originals = tree()
    assert tts_datacheck.fix(case["target"], trainer=QWEN, apply=True).after.verdict == "ok"
    (reference,) = {record["ref_audio"] for record in read(case["target"])}
    assert (soundfile.info(reference).samplerate, soundfile.info(reference).frames) == (24000, 100_800)
    assert reference.startswith("datacheck-audio/") and read(case["target"])[0]["audio"] == "./data/c01.wav"
    datacheck("undo")
    assert tree() == originals


def test_a_prepared_list_needs_no_clips_and_no_preparation():
    given = healthy(QWEN)
    change(QWEN, ALL, audio_codes=[[0] * 16] * 37)
    os.remove("data/c02.wav")
    scan = tts_datacheck.scan(**given)
    assert scan.verdict == "ok" and 1 not in lines_of(scan, "stale-feature") and 3 in lines_of(scan, "stale-feature")
    assert not any("prepare_data.py" in step for step in repaired(given).train_steps)


def test_qwens_model_must_be_a_folder_and_wide_enough():
    given = healthy(QWEN) | {"settings": {"init_model_path": "Qwen/Qwen3-TTS-12Hz-1.7B-Base"}}
    assert faults(tts_datacheck.scan(**given)) == [("wrong-value", "FileNotFoundError", [])]
    repair = repaired(given)
    assert repair.train_steps[0][-2:] == ("Qwen/Qwen3-TTS-12Hz-1.7B-Base", "Qwen3-TTS-12Hz-1.7B-Base")
    put("small/config.json", json={"talker_config": {"hidden_size": 1024, "text_hidden_size": 2048}})
    scan = tts_datacheck.scan(**given | {"settings": {"init_model_path": "small"}})
    assert faults(scan) == [("checkpoint-mismatch", "RuntimeError", [])]


def corpus(speakers=("ann",), count=10, **more):
    """The fourth clip of each is the only clean one of a good length."""
    records, noise = [], np.random.default_rng(0)
    for seed, (speaker, number) in enumerate((name, number) for name in speakers for number in range(count)):
        sound = speech(7 if number in (3, 4) else 2, seed)
        write(f"{speaker}/{number}.wav", sound + noise.normal(0, 0.03 * (number == 4), len(sound)), RATE)
        records.append(
            {"audio_filepath": f"{speaker}/{number}.wav", "text": f"Clip {seed}.", "speaker": speaker, **more}
        )
    save("corpus.jsonl", records)
    return records


def test_qwen_gets_the_best_clip_at_its_rate_whatever_the_order():
    records = corpus()
    for out in ("one", "other"):
        written = read(repaired({"target": "corpus.jsonl"}, to=QWEN, out=out).target)
        (reference,) = {record["ref_audio"] for record in written}
        assert (Path(reference).name, soundfile.info(reference).samplerate) == ("3.wav", 24000)
        save("corpus.jsonl", records[::-1])
        shutil.rmtree("again")


def test_qwen_asks_whose_voice_and_takes_its_reference_from_that_one():
    corpus(("ann", "bo"))
    with pytest.raises(tts_datacheck.DatacheckError, match="learns one voice"):
        tts_datacheck.fix("corpus.jsonl", to=QWEN)
    reference = read(tts_datacheck.fix("corpus.jsonl", to=QWEN, speaker="bo").target)[0]["ref_audio"]
    own, other = (soundfile.read(f"{name}/3.wav")[0].std() for name in ("bo", "ann"))
    assert abs(soundfile.read(reference)[0].std() - own) < abs(own - other) / 2


@pytest.mark.parametrize("trainer", LISTS)
def test_a_reference_in_a_corpus_is_kept_and_travels(trainer):
    corpus(ref_audio="mine.wav")
    write("mine.wav", speech(3, 50))
    repair = tts_datacheck.fix("corpus.jsonl", to=trainer, pack="set.zip")
    there = scan_unpacked(repair, arrive(repair))
    assert there.verdict == "ok" and {Path(path).name for path in there.rows["reference"]} == {"mine.wav"}


@pytest.mark.parametrize("trainer", LISTS)
def test_no_validation_clip_is_a_reference(trainer):
    records = corpus()
    save("corpus.jsonl", [item | {"split": "dev" if at == 3 else "train"} for at, item in enumerate(records)])
    written = read(tts_datacheck.fix("corpus.jsonl", to=trainer).target)
    save("corpus.jsonl", [item | {"ref_audio": "ann/3.wav"} for item in read("corpus.jsonl")])
    written += read(tts_datacheck.fix("corpus.jsonl", to=trainer).target)
    names = {Path(record["ref_audio"]).name for record in written if record.get("ref_audio")}
    assert names and "3.wav" not in names


def test_voxcpm_gets_references_of_the_same_speaker_on_its_guides_share():
    corpus(("ann", "bo"))
    repair = repaired({"target": "corpus.jsonl"}, to=VOX)
    written = read(repair.target)
    pairs = [(Path(item["audio"]), Path(item["ref_audio"])) for item in written if "ref_audio" in item]
    assert 0.3 <= len(pairs) / len(written) <= 0.5
    assert all(clip != reference and clip.parent == reference.parent for clip, reference in pairs)
    assert {str(reference) for _, reference in pairs}.isdisjoint(item["audio"] for item in read(repair.validation))
    assert yaml.safe_load(repair.config.read_text(encoding="utf-8"))["save_path"].startswith("checkpoints/my_voice-")


def test_no_reference_takes_a_row_over_the_limit_or_goes_to_an_older_model():
    corpus()
    repair = tts_datacheck.fix("corpus.jsonl", to=VOX, settings={"max_batch_tokens": 120})
    assert (repair.after.verdict, repair.rows_set_aside, repair.after.not_checked) == ("ok", 0, ())
    older = tts_datacheck.fix("corpus.jsonl", to=VOX, settings={"pretrained_path": "VoxCPM1.5"})
    assert yaml.safe_load(older.config.read_text(encoding="utf-8"))["sample_rate"] == 44100
    assert not any("ref_audio" in record for record in read(older.target))


def test_a_list_without_a_config_gets_one():
    repair = repaired(healthy(VOX) | {"config": None})
    assert Path(yaml.safe_load(repair.config.read_text(encoding="utf-8"))["train_manifest"]).resolve() == repair.target
    assert repair.config.suffix == ".yaml" and Path(repair.train_command[-1]).resolve() == repair.config


def test_a_duration_is_believed_and_then_measured():
    given = healthy(VOX)
    change(VOX, ALL, duration=3.0)
    change(VOX, [2], duration=3820)
    assert faults(tts_datacheck.scan(**given)) == [("wrong-duration", "drop", [2])]
    assert [record["duration"] for record in read(repaired(given).target)[:3]] == [3.0, 3.82, 2.52]
    change(VOX, ALL, duration=3820)
    assert ("nothing-to-train", "ValueError", []) in faults(tts_datacheck.scan(**given))


def test_partial_numbers():
    given = healthy(VOX)
    change(VOX, [1], duration=2.91)
    substitute("finetune.yaml", "8192", "0")
    assert faults(tts_datacheck.scan(**given)) == []
    change(VOX, [1], dataset_id=1)
    assert faults(tts_datacheck.scan(**given)) == [("partial-key", "TypeError", ALL[1:])]
    assert [record["dataset_id"] for record in read(repaired(given).target)] == [1] + [0] * 8


def test_both_lists_make_one_table():
    given = healthy(VOX)
    change(VOX, [1, 2], take=1)
    change(VOX, [3], take="b")
    save("val.jsonl", [read(LISTS[VOX])[8] | {"note": "new"}])
    found = faults(tts_datacheck.scan(**given, val="val.jsonl"))
    assert sorted(found) == [("mixed-key", "DatasetGenerationCastError", [1]), ("mixed-key", NO_TABLE, [3])]
    repair = repaired(given, val="val.jsonl")
    assert [record["take"] for record in read(repair.target)[:3]] == ["1", "1", "b"]


def test_rows_near_the_limit_are_unsure_without_the_tokenizer():
    """Line 2 has 24 tokens of sound, 2 around them, and 4 words and a full stop."""
    given = healthy(VOX) | {"batch_size": 1}
    save(LISTS[VOX], read(LISTS[VOX])[:3])
    substitute("finetune.yaml", "8192", "30")
    scan = tts_datacheck.scan(**given)
    assert (faults(scan), scan.certain) == ([], False) and "tokenizer.json" in scan.not_checked[0]
    tokenizer = Tokenizer(models.WordLevel({"?": 0}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save("VoxCPM2/tokenizer.json")
    scan = tts_datacheck.scan(**given)
    assert (faults(scan), scan.certain) == ([("over-token-budget", "drop", [2])], True)


def test_a_reference_counts_and_the_models_own_limit_cuts():
    given = healthy(VOX)
    edit_json("VoxCPM2/config.json", max_length=45)
    assert faults(tts_datacheck.scan(**given)) == []
    change(VOX, [2], ref_audio="data/wavs/c01.wav")
    assert faults(tts_datacheck.scan(**given)) == [("over-token-budget", "damage", [2])]


def test_each_gpu_has_to_fill_a_batch():
    given = healthy(VOX) | {"gpus": 2}
    assert tts_datacheck.scan(**given, batch_size=5).training.steps_per_epoch == 1
    assert faults(tts_datacheck.scan(**given, batch_size=6)) == [("nothing-to-train", "StopIteration", [])]


def test_voxcpms_config():
    given = healthy(VOX)
    substitute("finetune.yaml", "save_path", "epochs: 3\nlearning_rate: 1e-4\nsave_path")
    found = {fault[:2] for fault in faults(tts_datacheck.scan(**given))}
    assert found == {("unexpected-key", "TypeError"), ("wrong-value", "TypeError")}


def test_names_of_datasets_become_numbers():
    given = healthy(VOX)
    change(VOX, ALL, dataset_id="news")
    change(VOX, [2], dataset_id="poems")
    assert faults(tts_datacheck.scan(**given)) == [("partial-key", "ValueError", ALL)]
    assert [record["dataset_id"] for record in read(repaired(given).target)[:3]] == [0, 1, 0]


@pytest.mark.parametrize("trainer", LISTS)
def test_a_list_with_bars_is_converted(trainer):
    Path("list.txt").write_text("".join(f"{item['audio_filepath']}|{item['text']}\n" for item in corpus()))
    assert repaired({"target": "list.txt", "trainer": trainer}).after.rows.height == 10


def test_codes_travel_in_a_pack_and_go_with_their_sound():
    given = healthy(QWEN)
    change(QWEN, ALL, audio_codes=[[0] * 16] * 37)
    louder = tts_datacheck.fix(**given, normalize_loudness=-30)
    assert "audio_codes" not in read(louder.target)[0] and "prepare_data.py" in louder.train_steps[-1]
    repair = tts_datacheck.fix(**given, pack="set.zip")
    assert scan_unpacked(repair, arrive(repair)).rows["stated_audio_codes"].count() == 9


def test_a_checkpoint_names_the_models_folder_and_starts_a_run_of_its_own():
    given = healthy(VOX)
    shutil.copytree("VoxCPM2", "mine")
    save_file({"base_lm.norm.weight": np.ones(4, np.float32)}, "mine/model.safetensors")
    repair = tts_datacheck.fix(**given, checkpoint="mine/model.safetensors", pack="set.zip")
    config = yaml.safe_load(repair.config.read_text(encoding="utf-8"))
    assert (repair.after.verdict, config["pretrained_path"]) == ("ok", "mine")
    assert config["save_path"].startswith("checkpoints/my_voice-")
    assert list(arrive(repair).rglob("mine/model.safetensors"))


def test_merged_sets_keep_their_references():
    records = corpus(("ann", "bo"))
    for name, own in (("ann", records[:10]), ("bo", records[10:])):
        save(f"{name}/list.jsonl", [item | {"ref_audio": "mine.wav"} for item in own])
        write(f"{name}/mine.wav", speech(3, 50 + len(name)))
    written = read(tts_datacheck.fix(["ann/list.jsonl", "bo/list.jsonl"], to=VOX).target)
    assert all(Path(item["ref_audio"]) == Path(item["audio"]).with_name("mine.wav") for item in written)


def references_in(repair):
    return [Path(record["ref_audio"]) for record in read(repair.target) if record.get("ref_audio")]


@pytest.mark.parametrize(("trainer", "option"), [(QWEN, "trainer"), (QWEN, "to"), (VOX, "trainer"), (VOX, "to")])
def test_a_reference_goes_with_its_speaker(trainer, option):
    save("own.jsonl", [{"audio": item.pop("audio_filepath"), **item} for item in corpus(("ann", "bo"))])
    write("ann/3.wav", speech(5, 3), 24000)
    write("bo/3.wav", speech(7.5, 13), 24000)
    shutil.copy("ann/3.wav", "copy.wav")
    save("own.jsonl", [item | {"ref_audio": "copy.wav"} for item in read("own.jsonl")])
    chosen = references_in(tts_datacheck.fix("own.jsonl", speaker="bo", **{option: trainer}))
    assert chosen and {path.parent.name for path in chosen} == {"bo"}


def test_only_the_rows_of_another_speaker_lose_a_reference():
    records = corpus(("ann", "bo"), ref_audio="ann/3.wav")
    save("own.jsonl", [{"audio": item.pop("audio_filepath"), **item} for item in records])
    chosen = references_in(repaired({"target": "own.jsonl", "trainer": VOX}))
    assert chosen[:10] == [Path("ann/3.wav")] * 10 and [path.parent.name for path in chosen[10:]] == ["bo"] * 10


@pytest.mark.parametrize("trainer", LISTS)
def test_a_clip_that_was_dropped_is_no_reference(trainer):
    given = healthy(trainer)
    first = read(LISTS[trainer])[0]
    change(trainer, ALL, ref_audio=first["audio"])
    decisions = decide({"path": first["audio"], "text": first["text"], "mark": "drop"})
    chosen = references_in(repaired(given, decisions=decisions))
    assert len(chosen) == 8 and "c01.wav" not in {path.name for path in chosen}


def test_a_prepared_list_trains_with_all_its_clips_gone():
    given = healthy(QWEN)
    change(QWEN, ALL, audio_codes=[[0] * 16] * 37)
    for record in read(LISTS[QWEN]):
        os.remove(record["audio"])
    assert tts_datacheck.scan(**given).verdict == "ok"
    assert repaired(given).after.training.rows_trained == 9


@pytest.mark.parametrize(("trainer", "errors"), [(QWEN, ("KeyError", NOT_JSON)), (VOX, ("ValueError", NO_TABLE))])
def test_a_list_of_another_form_raises_what_the_trainer_does(trainer, errors):
    given = healthy(trainer)
    records = read(LISTS[trainer])
    substitute(LISTS[trainer], '"audio"', '"audio_filepath"', -1)
    assert faults(tts_datacheck.scan(**given))[0] == ("plain-corpus", errors[0], [1])
    LISTS[trainer].write_text("".join(f"{record['audio']}|{record['text']}\n" for record in records))
    assert faults(tts_datacheck.scan(**given))[0] == ("plain-corpus", errors[1], [1])


def test_a_configured_list_without_audio_lacks_that_column():
    healthy(VOX)
    substitute(LISTS[VOX], '"audio"', '"audio_filepath"', -1)
    assert faults(tts_datacheck.scan(config="finetune.yaml")) == [("missing-field", "ValueError", ALL)]


@pytest.mark.parametrize(("early", "error"), [({}, "DatasetGenerationCastError"), ({"note": None}, NO_TABLE)])
def test_a_key_that_first_appears_after_the_first_chunk(early, error):
    given = healthy(VOX)
    save(LISTS[VOX], [record | {"pad": "x" * 700_000, **early} for record in read(LISTS[VOX]) * 2])
    change(VOX, [15], note="in time")
    assert faults(tts_datacheck.scan(**given)) == []
    change(VOX, [15], note=...)
    change(VOX, [16], note="late")
    assert faults(tts_datacheck.scan(**given)) == [("mixed-key", error, [16])]
    written = read(repaired(given).target)
    assert (len(written), written[0]["note"]) == (18, "late")


def test_the_root_is_where_the_paths_of_the_list_open():
    build_case("qwen3-tts/healthy", "project")
    os.mkdir("elsewhere")
    os.chdir("elsewhere")
    scan = tts_datacheck.scan("../project/train_raw.jsonl")
    assert (scan.trainer, scan.root.name, scan.verdict) == (QWEN, "project", "ok")
