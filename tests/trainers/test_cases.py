"""The datasets that were recorded from the real trainers."""

import re
from pathlib import Path

import pytest

import tts_datacheck
from tests.builders import CASES, TESTS, build_case, keywords, read_case, tree
from tts_datacheck.trainers import TRAINERS, stock_gates

LISTED_DROPS = {(trainer.name, gate.check.rule) for trainer, gate in stock_gates() if gate.effect == "drop"}
VERDICTS = {"crash": "crash", "trains-damaged": "damaged", "trains": "ok"}
# Only the user can cure these: by running a step again, arranging folders, or choosing between two settings.
NEEDS_THE_USER = {
    "applio/empty-filelist",
    "applio/unsliced-recordings",
    "diffsinger/phoneme-not-covered",
    "fullsubnet/fewer-rows-than-batch",
    "fullsubnet/only-no-reverb",
    "fullsubnet/seed-empty-validation",
    "fullsubnet/validation-clean-name",
    "fullsubnet/validation-folder-missing",
    "fullsubnet/validation-folder-name",
    "gpt-sovits-s1/semantic-header-only",
    "gpt-sovits-s2/all-clips-too-short",
    "gpt-sovits-s2/no-name-in-common",
    "gpt-sovits-s2/seed-missing-name2text",
    "gpt-sovits-s2/v2pro-missing-sv-folder",
    "gpt-sovits-s2/zero-steps",
    "so-vits-svc/empty-training-list",
    "so-vits-svc/encoder-dimension-mismatch",
    "style-bert-vits2/esd-names-not-found",
    "style-bert-vits2/style-step-not-run",
    "vits/hop-upsample-mismatch",
}


def arguments(case):
    config = ["--config", case["config"]] if case["config"] else []
    return [*filter(None, [case["target"]]), *config, "--gpus", case["gpus"], *case.get("args", ())]


@pytest.mark.parametrize("name", CASES)
def test_the_scan_agrees_with_the_trainer(name, datacheck):
    case = build_case(name)
    run, seen = datacheck("scan", *arguments(case), "--json", "--no-audio"), case["observed"]
    crashed = seen["outcome"] == "crash"
    assert (run.json["trainer"], run.json["verdict"]) == (case["trainer"], VERDICTS[seen["outcome"]])
    for key in ("buckets", "boundaries", "steps_per_epoch", *(() if crashed else ("rows_trained",))):
        assert seen[key] in (None, run.json["training"][key]), key
    found = [finding for finding in run.json["findings"] if finding["effect"] != "advice"]
    lines = {line for finding in found if finding["split"] == "train" for line in finding["lines"]}
    # After a crash the trainer's record can be incomplete.
    assert lines >= set(seen["bad_lines"]) if crashed else lines == set(seen["bad_lines"])
    assert not crashed or seen["error"] in {finding["raises"] for finding in found}
    assert run.code == any(finding["severity"] == "error" for finding in found)
    assert {(case["trainer"], finding["rule"]) for finding in found if finding["effect"] == "drop"} <= LISTED_DROPS


@pytest.mark.parametrize("name", CASES)
def test_the_repair_trains_and_settles(name):
    case = build_case(name)
    originals = tree()
    first = tts_datacheck.fix(case["target"], case["config"], **keywords(case), rebucket=True)
    assert (first.after.verdict == "ok") != (name in NEEDS_THE_USER)
    assert first.after.verdict == "ok" or first.todo
    assert first.after.rows.height + first.rows_set_aside == first.before.rows.height
    assert tree() == originals

    flags = keywords(case) | {"settings": first.settings}
    second = tts_datacheck.fix(first.target, first.config, **flags, rebucket=True, out="again")
    assert [change for change in second.changes if change.action != "no-buckets"] == []
    assert (second.after.training, second.boundaries) == (first.after.training, first.boundaries)


@pytest.mark.parametrize(
    "name",
    [name for name in CASES if re.search("wrong-rate|stereo|stale|unmerged|empty-validation|header-missing", name)],
)
def test_a_repair_in_place_cures_the_users_own_command_and_is_undone(name, datacheck):
    case = build_case(name)
    originals = tree()
    repair = datacheck("fix", *arguments(case), "--apply", "--no-audio", "--json").json
    edited = [f"--set={change['after']}" for change in repair["changes"] if change["action"] == "edit-command"]
    again = datacheck("scan", *arguments(case), *edited, "--no-audio", "--json").json
    assert again["verdict"] == repair["after"]["verdict"] == ("crash" if name in NEEDS_THE_USER else "ok")
    datacheck("undo")
    assert tree() == originals


@pytest.mark.parametrize("trainer", [name for name, trainer in TRAINERS.items() if trainer.commit])
def test_every_trainer_has_cases_and_a_place_in_the_docs(trainer):
    assert f"{trainer}/healthy" in CASES
    assert TRAINERS[trainer].commit in (TESTS.parent / "docs/trainers.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("folder", ["rules", "route", "report"])
def test_shared_layers_name_no_trainer(folder):
    for path in (Path(tts_datacheck.__file__).parent / folder).rglob("*.py"):
        assert not re.search(r"(?i)vits|melo|\brvc|styletts|fullsubnet", path.read_text(encoding="utf-8")), path


@pytest.mark.parametrize("name", [name for name in CASES if name.endswith("/healthy") and read_case(name)["config"]])
def test_a_set_whose_lists_were_never_made_is_a_crash_and_no_error_of_ours(name):
    case = build_case(name)
    for path in (
        path
        for path in Path().rglob("*")
        if path.suffix in (".txt", ".list", ".tsv", ".csv", ".cleaned", ".jsonl") or "audio" in path.parts[:-1]
    ):
        path.unlink()
    repair = tts_datacheck.fix(config=case["config"], rebucket=True)
    assert (repair.before.verdict, repair.before.training.rows, bool(repair.todo)) == ("crash", 0, True)
