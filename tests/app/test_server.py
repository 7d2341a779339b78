"""The app without a browser: whom it lets in, what it serves, what it finds, and its launchers."""

import io
import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import soundfile
from starlette.responses import Response

from tests.builders import VitsSet, build_case, speech, tree, write
from tts_datacheck.app import forms, shortcut
from tts_datacheck.app.guard import Guard
from tts_datacheck.project import journal
from tts_datacheck.scanning.survey import survey


@pytest.fixture
def here(vits, app):
    return app.open(Path("train.txt").resolve(), config="config.json")


def decide(app, here, row, repairs=0, **changes):
    path, text = row.split("|")
    patch = {"row": {"path": path, "text": text, "split": "train"}, "set": changes}
    return app.request(f"{here}/decisions", {"repairs": repairs, "patches": [patch]})


def test_only_a_request_with_the_key_the_host_and_the_origin_is_answered(vits, app, here):
    originals, own = tree(), f"http://127.0.0.1:{app.port}"
    assert app.request(app.base, Origin=own).status == 200
    keyless = here.replace(app.base, "/")
    for path in ("/", "/assets/app.js", f"{app.base[:-2]}/", f"{app.base[:-1]}x/", "/%C3%A9/", f"{keyless}/audio/1/0"):
        assert app.request(path).status == 403
    refused = [
        *({"Host": host} for host in (f"localhost:{app.port}", "example.test", f"127.0.0.1.example.test:{app.port}")),
        *(
            {"Origin": origin}
            for origin in ("http://example.test", "null", "http://127.0.0.1:1", f"{own}.example.test")
        ),
    ]
    for headers in refused:
        assert app.request(app.base, **headers).status == 403
        assert app.request(f"{here}/repair", {"action": "apply", "trim_silence": "on"}, **headers).status == 403
    assert tree() == originals
    page = app.request(app.base)
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert "Set-Cookie" not in page.headers


def test_the_address_that_starts_the_browser_works_once():
    guard = Guard(Response(), "key")
    scope = {"type": "http", "path": f"/{guard.ticket}", "headers": [(b"host", b"127.0.0.1:1")]}
    assert [guard.stop(scope).status_code for _ in range(2)] == [307, 403]


def test_audio_is_served_only_for_rows_and_whole_in_any_format(vits, app):
    write("wavs/1.wav", np.stack([speech(20) * 30000] * 2, axis=1), subtype="FLOAT")
    Path("secret.txt").write_text("not audio")
    vits.set_row(2, "secret.txt|a row that names it.")
    here = app.open(Path("train.txt").resolve(), config="config.json")
    audio = f"{here}/audio/{app.json(f'{here}/state')['check']}"
    sound, rate = soundfile.read(io.BytesIO(app.request(f"{audio}/0").body))
    assert (sound.shape, rate) == ((20 * rate,), 22050)
    assert np.corrcoef(sound, speech(20))[0, 1] > 0.999
    for path in (f"{audio}/1", f"{audio}/{10**30}", f"{audio}/../secret.txt", f"{app.base}assets/..%2Fguard.py"):
        response = app.request(path)
        assert (response.status in (400, 404), b"not audio" in response.body) == (True, False)


def test_decisions_that_arrive_together_are_all_saved_and_the_command_line_reads_them(vits, app, here, datacheck):
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda row: decide(app, here, row, new_text="new.").status, vits.rows)) == {200}
    repair = datacheck("fix", "train.txt", "--config", "config.json", "--json")
    assert Path(repair.json["target"]).read_text(encoding="utf-8").count("|new.") == 8


@pytest.mark.parametrize("changes", [{"mark": "burn"}, {"start": -1}, {"splits": 3}, {"repairs": 1, "mark": "drop"}])
def test_a_decision_that_cannot_be_is_refused_and_harms_no_other(changes, vits, app, here):
    decide(app, here, vits.rows[0], mark="keep")
    assert decide(app, here, vits.rows[1], **changes).status == 400
    assert [row["mark"] for row in app.json(f"{here}/decisions")["rows"]] == ["keep"]


def test_marks_to_keep_outlast_a_repair_and_later_decisions_outlast_its_undoing(vits, app, here):
    decide(app, here, vits.rows[0], mark="keep", new_text="first.")
    app.request(f"{here}/repair", {"action": "apply"})
    app.wait(here)
    assert [(row["text"], row["mark"]) for row in app.json(f"{here}/decisions")["rows"]] == [("first.", "keep")]
    decide(app, here, "wavs/1.wav|first.", 1, new_text="second.")
    decide(app, here, vits.rows[1], 1, mark="drop")
    app.request(f"{here}/undo", {})
    app.wait(here)
    rows = [(row["text"], row.get("new_text"), row["mark"]) for row in app.json(f"{here}/decisions")["rows"]]
    assert rows == [("this is clip b.", "second.", "keep"), ("this is clip c.", None, "drop")]


def test_a_repair_that_was_cut_off_is_offered_for_undoing(vits, app, here):
    originals = tree()
    decide(app, here, vits.rows[0], mark="drop")
    app.request(f"{here}/repair", {"action": "apply"})
    app.wait(here)
    journal.runs(Path("datacheck-out/train-txt"))[0].save(journal.State.STARTED)
    assert b"Restore my files" in app.request(f"{here}/check").body
    app.request(f"{here}/undo", {})
    app.wait(here)
    assert (tree(), len(app.json(f"{here}/decisions")["rows"])) == (originals, 1)


def test_a_damaged_file_of_decisions_is_named_and_never_overwritten(vits, app, here):
    path = Path("datacheck-out/train-txt/project.json")
    path.write_text("{")
    assert "project.json is damaged" in json.loads(decide(app, here, vits.rows[0], mark="drop").body)["error"]
    assert path.read_text() == "{"


def test_the_offline_report_can_be_saved(app, here):
    assert b"will train on all 8 rows" in app.request(f"{here}/report.html").body


def test_a_folder_is_sorted_into_lists_experiments_clips_and_recordings(tmp_path):
    VitsSet(tmp_path / "vits")
    Path("rvc").mkdir()
    build_case("rvc/healthy", "rvc")
    write("song/a.wav", speech())
    write("talk/a.wav", speech(45))
    found = {item.path.parts[len(tmp_path.parts)]: item for item in survey(tmp_path)}
    assert {name: (item.kind.value, item.trainer and item.trainer.name) for name, item in found.items()} == {
        "vits": ("List", "vits2"),
        "rvc": ("Experiment", "rvc"),
        "song": ("Clips", None),
        "talk": ("Long recordings", None),
    }
    assert (len(survey(tmp_path)), found["vits"].config) == (4, tmp_path / "vits/config.json")


def test_a_folder_of_speakers_is_offered_whole(tmp_path):
    for speaker in ("ann", "bo"):
        write(f"{speaker}/a.wav", speech())
    assert [item.path for item in survey(tmp_path)] == [tmp_path, tmp_path / "ann", tmp_path / "bo"]


def test_flags_in_messages_become_controls_and_a_trainers_own_command_stays():
    text = "`datacheck fix --dedupe` or --root. Run `python train.py --config <a>`."
    assert forms.prose(text, "/s") == (
        '<a href="/s/repair">“Repair”</a> with <a href="/s/repair#dedupe">“Remove duplicates”</a> or'
        ' <a href="/s/settings#root">“Trainer&#39;s folder”</a>. Run <code>python train.py --config &lt;a&gt;</code>.'
    )


def test_a_port_in_use_and_a_missing_folder_are_one_message(datacheck):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        run = datacheck("app", "--no-browser", "--port", taken.getsockname()[1])
    assert (run.code, "Leave --port out" in run.err) == (2, True)
    assert datacheck("app", "nowhere").code == 2


def test_the_shortcut_lands_on_the_desktop_and_spares_a_strangers_file(datacheck, tmp_path, monkeypatch):
    monkeypatch.setattr(shortcut.platformdirs, "user_desktop_path", lambda: tmp_path / "Desktop")
    monkeypatch.setattr(shortcut.platformdirs, "user_data_path", lambda: tmp_path / "share")
    assert [datacheck("app", "--shortcut").code for _ in range(2)] == [0, 0]
    (launcher,) = Path("Desktop").iterdir()
    assert (os.access(launcher, os.X_OK), Path(sys.executable).name in launcher.read_text("utf-8")) == (True, True)
    launcher.write_text("mine")
    assert (datacheck("app", "--shortcut").code, launcher.read_text()) == (2, "mine")


def test_launchers_quote_their_arguments():
    assert (
        '"C:\\100%% 声\\python.exe" "D:\\\\" || pause'
        in shortcut.launcher("windows", ["C:\\100% 声\\python.exe", "D:\\"])[1]
    )
    assert 'Exec="/a b/python" "\\\\$x 5%%"\n' in shortcut.launcher("linux", ["/a b/python", "$x 5%"])[1]


@pytest.mark.skipif(os.name == "nt", reason="it needs sh")
def test_the_launcher_for_macos_runs_its_command():
    odd = "it's $HOME `x`"
    script = shortcut.launcher("macos", [sys.executable, "-c", "import sys; print(sys.argv[1])", odd])[1]
    assert subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True).stdout == f"{odd}\n"
