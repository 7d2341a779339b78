"""Several rounds in the app, through HTTP: what its pages say is true of the files and the command that they show."""

import json
import re
import shlex
import shutil
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest
import soundfile

from tests.app.pressing import Page, follow_main_button, open_case
from tests.builders import VitsSet, build_case, speech, tree, write
from tests.serving import App
from tts_datacheck.scanning.survey import survey


@pytest.fixture(scope="module")
def restarted(tmp_path_factory):
    """A second app, which knows only what is on disk."""
    running = App(tmp_path_factory.mktemp("home"))
    yield running
    running.kill()


@pytest.fixture
def here(vits, app):
    return app.open(Path("train.txt").resolve(), config="config.json")


def check_again(app, here, **settings):
    app.request(f"{here}/check", settings)
    app.wait(here)
    return Page(app, here, "check")


def plan(app, here, **options):
    return Page(app, here, "repair").repair(**options)


def decide(app, here, row, **changes):
    path, text = row.split("|")
    facts = json.loads(Page(app, here, "review").texts["page"])
    patch = {"row": {"path": path, "text": text, "split": "train"}, "set": changes}
    assert app.request(f"{here}/decisions", {"repairs": facts["repairs"], "patches": [patch]}).status == 200


def command(app, here):
    found = re.findall("<code>(python .*?)</code>", Page(app, here, "train").html)
    return shlex.split(found[-1]) if found else None


def written_set(app, here):
    return Path(re.search("<code>(.*?)</code>", Page(app, here, "train").html)[1])


def rows_set_aside(app, here):
    return list(json.loads(Page(app, here, "review").texts["page"])["aside"])


def assert_all_say_it_is_written(app, here):
    check, repair, train = (Page(app, here, step) for step in ("check", "repair", "train"))
    assert (check.attributes["verdict"]["data-verdict"], check.text("next")) == ("ok", "How to train")
    assert (repair.text("verdict"), repair.text("next")) == (check.text("verdict"), "How to train")
    assert "It is up to date" in repair.text("main")
    assert "Train it in" in train.text("h1")
    assert check.text("verdict") in train.text("main")


def assert_none_says_it_will_train(app, here):
    assert command(app, here) is None
    assert Page(app, here, "check").text("next") == "See the repair"
    assert not any("will train" in Page(app, here, step).text("main") for step in ("check", "train"))


def record_a_talk(path="talk/take.wav", first=0):
    write(path, np.concatenate([np.r_[speech(4, seed), np.zeros(22050)] for seed in range(first, first + 6)]))


@pytest.mark.parametrize(
    ("action", "options"),
    [("copy", {}), ("apply", {}), ("copy", {"to": "piper"})],
    ids=["copy", "in place", "converted"],
)
def test_the_pages_agree_on_a_written_set_before_and_after_a_restart(action, options, vits, app, restarted):
    write("wavs/1.wav", np.stack([speech()] * 2, axis=1))
    here = app.open(Path("train.txt").resolve(), config="config.json")
    plan(app, here, **options).repair(action)
    assert_all_say_it_is_written(app, here)
    again = restarted.open(Path("train.txt").resolve())
    assert_all_say_it_is_written(restarted, again)
    assert command(restarted, again) == command(app, here) is not None
    assert ("What is wrong in your own files" in Page(app, here, "check").html) == (action == "copy")


def test_looking_leaves_a_prepared_set_as_it_is_and_a_new_recording_puts_it_behind(app, restarted):
    record_a_talk()
    opening = {"from_recordings": "on", "trainer": "rvc"}
    here = app.open(Path("talk").resolve(), **opening)
    plan(app, here, normalize_loudness="-18").repair("copy")
    folder = written_set(app, here)
    written = tree(folder)
    check_again(app, here)
    assert_all_say_it_is_written(restarted, restarted.open(Path("talk").resolve(), **opening))
    assert tree(folder) == written != {}
    record_a_talk("talk/more.wav", 6)
    app.open(Path("talk").resolve(), **opening)
    assert Page(app, here, "check").attributes["verdict"]["data-verdict"] == "unwritten"
    assert Page(app, here, "train").text("h1") == "It is not ready to train"


def test_a_changed_list_is_shown_as_it_is_and_its_old_plan_is_refused(vits, app, here):
    address, fields = plan(app, here).forms["options"]
    vits.set_row(2, "wavs/gone.wav|missing.")
    originals = tree()
    assert "has changed" in Page(app, here, "check").text("h1")
    assert app.request(address, fields | {"action": "apply"}).status == 400
    app.open(Path("train.txt").resolve())
    assert Page(app, here, "check").attributes["verdict"]["data-verdict"] == "crash"
    assert (app.request(address, fields | {"action": "apply"}).status, tree()) == (400, originals)


@pytest.mark.parametrize("action", ["apply", "copy"])
@pytest.mark.parametrize(
    ("case", "flag", "value"),
    [
        ("applio/not-enough-batches", "--batch_size", "4"),
        ("piper/too-many-speakers", "--model.num_speakers", "2"),  # once "ann" is "Ann"
        ("piper/stale-cache", "--data.cache_dir", "cache-2"),
    ],
)
def test_the_settings_of_a_repair_hold(case, flag, value, action, app):
    here = open_case(app, case)
    Page(app, here, "repair").repair(action)
    check_again(app, here)
    assert_all_say_it_is_written(app, here)
    typed = command(app, here)
    assert typed[typed.index(flag) + 1] == value


def test_a_batch_size_typed_after_a_repair_is_in_the_command(app):
    here = open_case(app, "applio/not-enough-batches")
    Page(app, here, "repair").repair("apply")
    check_again(app, here, batch_size="2")
    follow_main_button(app, here)
    assert "--batch_size 2" in shlex.join(command(app, here))


@pytest.mark.parametrize("action", ["apply", "copy"])
@pytest.mark.parametrize(
    ("typed", "key", "value"),
    [
        ({"batch_size": "2"}, "train.batch_size", 2),
        ({"sample_rate": "16000"}, "data.sampling_rate", 16000),
        ({"settings": "train.epochs=7"}, "train.epochs", 7),
    ],
)
def test_what_is_typed_in_settings_is_in_the_config_of_the_command(typed, key, value, action, app, here):
    check_again(app, here, **typed)
    assert_none_says_it_will_train(app, here)
    plan(app, here).repair(action)
    assert_all_say_it_is_written(app, here)
    arguments, (section, name) = command(app, here), key.split(".")
    assert json.loads(Path(arguments[arguments.index("-c") + 1]).read_bytes())[section][name] == value


@pytest.mark.parametrize("action", ["apply", "copy"])
def test_the_edit_to_a_script_stays_in_view_while_the_set_is_behind(action, app, restarted):
    here = open_case(app, "vits2/seed-empty-first-bucket")
    Page(app, here, "repair").repair(action)
    (target,) = Path("filelists").glob("train*.txt")
    here = restarted.open(target.resolve())
    for step in ("check", "repair", "train"):
        text = Page(restarted, here, step).text("main")
        assert ("once its script is patched" in text, "getattr(hps.data" in text) == (True, True)
    decide(restarted, here, target.read_text(encoding="utf-8").splitlines()[0], mark="drop")
    assert_none_says_it_will_train(restarted, here)
    assert all("getattr(hps.data" in Page(restarted, here, step).html for step in ("check", "repair", "train"))


def test_decisions_and_settings_outlast_a_renamed_folder_and_another_trainer(app):
    vits = VitsSet("voice")
    here = app.open(Path("voice/train.txt").resolve(), config="config.json", batch_size="2")
    decide(app, here, vits.rows[0], new_text="corrected.")
    shutil.move("voice", "renamed")
    here = app.open(Path("renamed/train.txt").resolve())
    assert Page(app, here, "settings").attributes["batch_size"]["value"] == "2"
    plan(app, here, to="piper").repair("copy")
    written = written_set(app, here)
    assert "|corrected." in written.read_text(encoding="utf-8")


def test_a_cut_and_its_text_apply_together_or_not_at_all(vits, app):
    write("wavs/1.wav", np.r_[np.zeros(22050), speech(2)])
    here = app.open(Path("train.txt").resolve(), config="config.json")
    plan(app, here, trim_silence="on").repair("apply")
    decide(app, here, Path("train.txt").read_text().splitlines()[0], end=1.0, new_text="this.")
    app.request(f"{here}/undo", {})
    app.wait(here)
    plan(app, here, trim_silence="").repair("apply")
    path, text = Path("train.txt").read_text().splitlines()[0].split("|")
    assert (text == "this.") == (soundfile.info(path).duration < 1.1)


def test_a_fault_that_only_the_user_can_cure_shows_its_step_on_every_page(app):
    here = open_case(app, "gpt-sovits-s2/v2pro-missing-sv-folder")
    for page in (Page(app, here, "check"), plan(app, here), Page(app, here, "train")):
        assert page.text("own-steps").startswith("Run step 1B")
        assert (page.text("next"), "Repair handles it" in page.html) == ("I have done that: check again", False)


def test_advice_to_repair_another_list_leads_to_that_list(app):
    page = Page(app, open_case(app, "style-bert-vits2/esd-names-not-found"), "check")
    link = re.search(r'href="[^"]*/(found\?[^"]*)">[^<]*esd.list<', page.html)[1]
    assert f'value="{Path("Data/voice/esd.list").resolve()}"' in Page(app, app.base.rstrip("/"), link).html


@pytest.mark.parametrize("case", ["gpt-sovits-s2/healthy", "applio/healthy"])
def test_a_healthy_set_gets_no_new_buckets(case, app):
    here = open_case(app, case)
    assert "Repair handles it" not in Page(app, here, "check").html
    assert "checked" not in plan(app, here).attributes["rebucket"]
    assert "Train it in" in follow_main_button(app, here)[-1].text("h1")


def test_options_from_the_terminal_are_shown_and_can_be_forgotten(vits, app, datacheck):
    write("wavs/3.wav", (speech(seed=3) * 6).clip(-1, 1) / 5)
    datacheck("fix", "train.txt", "--config", "config.json", "--drop", "clipping")
    here = app.open(Path("train.txt").resolve())
    assert_all_say_it_is_written(app, here)
    page = Page(app, here, "repair")
    assert "Drop these clipping" in page.text("main")
    page = page.post(f"{here}/forget", {"option": "drop"}).repair()
    assert ("in force" in page.text("main"), page.text("verdict")) == (False, "VITS2 will train on all 8 rows.")


def test_the_rows_that_a_conversion_sets_aside_are_those_of_the_review(vits, app):
    vits.set_row(3, "wavs/gone.wav|missing.")
    here = app.open(Path("train.txt").resolve(), config="config.json")
    decide(app, here, vits.rows[5], mark="drop")
    page = plan(app, here, to="piper")
    assert {"2", "5"} <= set(rows_set_aside(app, here))
    assert f"the {len(rows_set_aside(app, here))} rows set aside" in page.text("main")


def test_a_failed_check_or_conversion_shows_no_old_result(app, here):
    page = plan(app, here)
    assert "will train" in page.text("verdict")
    assert "verdict" not in page.repair(to="piper", speaker="nobody").attributes
    assert "will train" in plan(app, here, to="", speaker="").text("verdict")
    Path("config.json").unlink()
    assert "verdict" not in check_again(app, here).attributes


def test_a_typed_batch_size_reaches_a_trainer_that_takes_flags_beside_its_config(app):
    here = open_case(app, "coqui-vits/healthy")
    check_again(app, here, batch_size="3")
    follow_main_button(app, here)
    assert "--coqpit.batch_size 3" in shlex.join(command(app, here))


def test_a_typed_batch_size_that_the_repair_improves_on_is_no_loop(app):
    here = open_case(app, "fullsubnet/healthy")
    check_again(app, here, batch_size="3")
    assert "Train it in" in follow_main_button(app, here)[-1].text("h1")


def test_a_validation_list_named_in_settings_gets_into_the_config(vits, app, here):
    shutil.copy("val.txt", "other.txt")
    check_again(app, here, val="other.txt")
    assert_none_says_it_will_train(app, here)
    plan(app, here).repair("apply")
    assert_all_say_it_is_written(app, here)
    assert json.loads(Path("config.json").read_bytes())["data"]["validation_files"] == "other.txt"


def test_pitch_is_measured_when_settings_ask_for_it(app, here):
    assert "Pitch range" in check_again(app, here, pitch="on").html


def test_converting_is_offered_on_check_and_train(app, here):
    assert all(f'href="{here}/repair#to"' in Page(app, here, step).html for step in ("check", "train"))


def test_gpt_sovits_is_one_choice_and_both_its_stages_are_checked(app):
    build_case("gpt-sovits-s2/healthy")
    (found,) = survey(Path.cwd())
    assert found.config is None
    settings = Page(app, app.open(found.path), "settings")
    assert re.findall('value="(gpt[^"]*)"[^>]*>(.*?)<', settings.html) == [("gpt-sovits", "GPT-SoVITS")]


def test_a_stock_checkout_offers_the_users_list_first(vits):
    Path("filelists").mkdir()
    for name in ("ljs_test", "ljs_train", "ljs_val", "vctk_train"):
        for suffix in (".txt", ".txt.cleaned"):
            Path(f"filelists/{name}{suffix}").write_text("DUMMY1/LJ001.wav|stock.\nDUMMY1/LJ002.wav|stock.\n")
    for name in ("train.txt", "val.txt"):
        shutil.copy(name, f"filelists/my_{name}.cleaned")
        shutil.move(name, f"filelists/my_{name}")
    vits.configure(
        data__training_files="filelists/my_train.txt.cleaned", data__validation_files="filelists/my_val.txt.cleaned"
    )
    found = survey(Path.cwd())
    assert [item.path.name for item in found if not item.lacks_audio] == ["my_train.txt.cleaned", "my_train.txt"]
    assert (found[0].path.name, found[0].config.name) == ("my_train.txt.cleaned", "config.json")


def test_a_mistyped_path_stays_and_its_neighbours_are_listed_in_counting_order(app):
    for name in ("take10", "take2"):
        Path(name).mkdir()
    page = Page(app, app.base.rstrip("/"), f"found?folder={quote(str(Path.cwd() / 'tkae2'))}")
    assert page.attributes["place"]["value"] == str(Path.cwd() / "tkae2")
    assert re.findall('aria-label="Use (.*?)"', page.html) == ["take2", "take10"]


def test_rows_that_the_trainer_holds_out_are_not_called_left_out(app):
    here = open_case(app, "piper/healthy")
    page = check_again(app, here, settings="data.audio_dir=wavs\ndata.batch_size=2\ndata.num_test_examples=2")
    assert ("held out by the trainer" in page.html, "left out</button>" in page.html) == (True, False)


def test_pipers_audio_folder_is_found_and_its_rows_stay_as_they_are(app):
    build_case("piper/audio-dir-not-given")
    originals = tree()
    here = app.open(Path("metadata.csv").resolve(), trainer="piper")
    follow_main_button(app, here)
    assert ("--data.audio_dir wavs" in shlex.join(command(app, here)), tree()) == (True, originals)
