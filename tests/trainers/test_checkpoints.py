"""What each trainer does was seen by running its own loading code on state dicts of its own model."""

import json
import os
import re
from pathlib import Path

import pytest

import tts_datacheck
from tests.builders import build_case, keywords
from tests.checkpoint_files import Instance, Tensor, save, save_safetensors, tensors
from tts_datacheck.trainers import TRAINERS

STEPPED = {"state": {0: {"exp_avg": Tensor(1)}}, "param_groups": [{"params": [0]}]}
SYMBOLS, SPEAKERS, FEATURES = "enc_p.emb.weight", "emb_g.weight", "enc_p.emb_phone.weight"
F5_SYMBOLS = "ema_model.transformer.text_embed.text_embed.weight"
VITS = {SYMBOLS: (178, 192)}
RVC = {FEATURES: (192, 768), "enc_p.emb_pitch.weight": (256, 192)}


def generator(shapes, optimizer=STEPPED, **more):
    return {"model": tensors(shapes), "iteration": 3, "learning_rate": 2e-4, "optimizer": optimizer, **more}


def decoder(*kernels, name="dec.ups.{}.weight_v"):
    return {name.format(index): (2, 1, kernel) for index, kernel in enumerate(kernels)}


def lightning(shapes=VITS, **settings):
    weights = tensors({f"model_g.{name}": shape for name, shape in shapes.items()} | {f"model_g.{SYMBOLS}": (256, 1)})
    saved = {"sample_rate": 22050, "num_speakers": 1, **settings}
    return {"state_dict": weights, "hyper_parameters": saved, "epoch": 9, "optimizer_states": [], "lr_schedulers": []}


def about_checkpoints(scan):
    return [finding for finding in scan.findings if "checkpoint" in finding.rule]


def scanned(name, settings=None, **options):
    """`name` is a recorded case, or one that is built already."""
    case = build_case(name) if isinstance(name, str) else name
    given = keywords(case)
    given["settings"] = {**(given.get("settings") or {}), **(settings or {})}
    return about_checkpoints(tts_datacheck.scan(case["target"], case["config"], **given, **options, quick=True))


MISMATCHES = [
    ("vits/healthy", generator(VITS | {SYMBOLS: (68, 192)}), "RuntimeError", "68 symbols, but the stock .* has 178"),
    ("vits/healthy", generator(VITS | {SPEAKERS: (109, 256)}), "damage", "109 speakers.*starts at epoch 1"),
    ("vits/healthy-multi-2gpu", generator(VITS), "damage", "for 1 speaker .* data.n_speakers is"),
    ("vits/healthy", generator(VITS | decoder(16, 16, 8, 2, 2)), "RuntimeError", "hop of 512, but .* hop of 256"),
    ("vits/healthy", generator({"discriminators.0.weight": (1,)}), "damage", "is a discriminator"),
    ("vits2/healthy", generator({"enc_q.pre.weight": (192, 513, 1)}), "RuntimeError", "FFT of 1024 .* 80 mel bands"),
    (
        "vits2/healthy",
        generator({"enc_q.pre.weight": (192, 513, 1), "flow.flows.0.pre.weight": (1,)}),
        "damage",
        "no transformers in its flows.*starts at epoch 1",
    ),
    (
        "vits/healthy",
        generator(decoder(3, 3, 3, 3, name="enc_p.encoder.ffn_layers.{}.conv_1.weight")),
        "damage",
        "4 layers, but model.n_layers is 6",
    ),
    ("vits-fast/healthy", generator(VITS), "RuntimeError", r"178 symbols, but the config has \d+"),
    ("bert-vits2/healthy", generator({"enc_p.ja_bert_proj.weight": (1, 768, 1)}), "damage", "768 wide.* 1024"),
    ("melotts/healthy", generator({SYMBOLS: (112, 192), "dec.cond.bias": (1,)}), "advice", "112 symbols.* 219"),
    ("so-vits-svc/healthy", generator({"pre.weight": (1, 256, 5), SPEAKERS: (1, 1)}, None), "damage", "256 wide.* 768"),
    ("so-vits-svc/healthy", generator({SPEAKERS: (77, 768)}), "RuntimeError", "77 speakers.*optimizer"),
    ("so-vits-svc/healthy", generator({SPEAKERS: (77, 768)}, None), "advice", "77 speakers.*usual in fine-tuning"),
    ("rvc/healthy", generator(RVC | {FEATURES: (192, 256)}), "RuntimeError", "256 wide .* 768"),
    ("rvc/healthy", generator(RVC | decoder(24, 20, 4, 4)), "RuntimeError", "48000 Hz, but .* 40000 Hz"),
    ("rvc/healthy-no-f0-two-gpus", generator(RVC), "RuntimeError", "pitch embedding, but the list has no pitch"),
    (
        "gpt-sovits-s1/healthy",
        {"weight": tensors({"model.ar_text_embedding.word_embeddings.weight": (512, 512)})},
        "RuntimeError",
        "512 symbols.* 732",
    ),
    (
        "gpt-sovits-s2/healthy",
        {"weight": tensors({"enc_p.text_embedding.weight": (322, 192)})},
        "RuntimeError",
        "322 symbols, but model.version is v2, which has 732",
    ),
    (
        "styletts2/healthy",
        {"net": {"text_encoder": tensors({"module.embedding.weight": (190, 512)})}},
        "RuntimeError",
        "190 symbols.* 178",
    ),
    ("styletts2/healthy", {"net": {"text_encoder": tensors({"embedding.weight": (178, 512)})}}, "damage", "one GPU"),
    ("applio/healthy", generator(RVC | decoder(24, 20, 4, 4)), "SystemExit", "48000 Hz, but .* 40000 Hz"),
    (
        "ddsp-svc/healthy",
        generator({"ddsp_model.unit2ctrl.stack.0.weight": (1, 256, 3)}, global_step=0),
        "RuntimeError",
        "256 wide.* 768",
    ),
    (
        "coqui-vits/healthy",
        generator({"text_encoder.emb.weight": (300, 192)}, step=1, epoch=1),
        "damage",
        "300 symbols, but the config has",
    ),
    (
        "coqui-vits/healthy",
        generator({"text_encoder.": (1,)}, step=1, epoch=1, config={"audio": {"sample_rate": 8000}}),
        "advice",
        "8000 Hz.* 22050",
    ),
    ("f5-tts/healthy", {"ema_model_state_dict": tensors({F5_SYMBOLS: (301, 1)})}, "RuntimeError", "300 symbols.* 2545"),
    ("piper/healthy", lightning(sample_bytes=2), "SystemExit", "older rhasspy/piper"),
    ("piper/healthy", lightning(num_speakers=904), "AssertionError", "904 speakers, but model.num_speakers is 1"),
    ("piper/healthy-two-speakers", lightning(), "damage", "1 speaker, but .* is 2.*blends"),
]


@pytest.mark.parametrize(("case", "content", "outcome", "says"), MISMATCHES, ids=[item[0] for item in MISMATCHES])
def test_a_mismatch_has_both_numbers_and_what_the_trainer_does(case, content, outcome, says):
    (finding,) = scanned(case, checkpoint=save("start.pth", content))
    assert (finding.rule, finding.raises or finding.effect, finding.file) == (
        "checkpoint-mismatch",
        outcome,
        "start.pth",
    )
    assert re.search(says, finding.message), finding.message


@pytest.mark.parametrize(
    ("case", "content"),
    [
        ("vits/healthy", generator(VITS | decoder(16, 16, 4, 4, name="dec.ups.{}.parametrizations.weight.original1"))),
        ("bert-vits2/healthy", generator({SYMBOLS: (112, 192), "dec.cond.weight_g": (1,)}, None)),
        ("rvc/healthy", generator(RVC | decoder(16, 16, 4, 4), None)),
        ("piper/healthy", lightning()),
    ],
)
def test_a_checkpoint_that_fits_is_no_finding(case, content):
    assert scanned(case, checkpoint=save("start.pth", content)) == []


def test_every_trainer_that_fine_tunes_is_described():
    assert {name for name, trainer in TRAINERS.items() if not trainer.checkpoints} == {
        "fullsubnet",
        "generic",
        "huggingface",
    }


def test_piper_overrides_the_rate_unless_it_starts_warm():
    case, path = build_case("piper/healthy"), save("start.ckpt", lightning())
    (resumed,) = scanned(case, {"model.sample_rate": 16000, "ckpt_path": path})
    (warm,) = scanned(case, {"model.sample_rate": 16000, "model.warmstart_ckpt": path})
    assert (resumed.effect, warm.effect) == ("damage", "advice")
    assert "22050 Hz, but model.sample_rate is 16000" in resumed.message
    assert [item.effect for item in scanned(case, {"trainer.max_epochs": 10, "ckpt_path": path})] == ["damage"]
    assert scanned(case, {"trainer.max_epochs": 11, "ckpt_path": path}) == []


def test_objects_stop_piper_for_certain_and_others_from_torch_2_6(vits):
    folder = Instance("pathlib.PosixPath")
    (warning,) = about_checkpoints(vits.scan(checkpoint=save("G.pth", generator(VITS, folder=folder))))
    (crash,) = scanned("piper/healthy", checkpoint=save("start.ckpt", lightning(dataset=folder)))
    assert (warning.rule, warning.effect, crash.raises) == ("refused-checkpoint", "advice", "UnpicklingError")


def test_the_newest_of_this_runs_folder_is_read_and_no_other_runs(vits):
    save("logs/mine/G_900.pth", generator(VITS))
    save("logs/mine/G_1000.pth", generator(VITS | {SYMBOLS: (68, 192)}))
    assert [finding.file for finding in about_checkpoints(vits.scan())] == ["logs/mine/G_1000.pth"]
    Path("logs/mine/config.json").write_text('{"data": {"training_files": "another.txt"}}')
    assert about_checkpoints(vits.scan()) == []


def test_the_rate_is_taken_from_the_config_beside_it(vits):
    save("base/G_0.pth", generator(VITS))
    Path("base/config.json").write_text(json.dumps({"data": {"sampling_rate": 16000}}))
    (finding,) = about_checkpoints(vits.scan(checkpoint="base/G_0.pth"))
    assert (finding.severity, "16000 Hz" in finding.message, "22050" in finding.message) == ("warning", True, True)


def test_a_cut_off_discriminator_is_found_too(vits):
    save("logs/mine/G_0.pth", generator(VITS))
    os.truncate(save("logs/mine/D_0.pth", generator(VITS)), 500)
    (finding,) = about_checkpoints(vits.scan())
    assert (finding.rule, finding.effect, finding.summary) == ("broken-checkpoint", "damage", "D_0.pth is cut off")


def test_vits2_starts_over_on_another_duration_predictor():
    checkpoint = save("start.pth", generator(VITS | {"dp.conv_1.weight": (1,)}))
    (finding,) = scanned("vits2/healthy", checkpoint=checkpoint)
    assert re.search("no stochastic duration predictor, but model.use_sdp is true.*starts at epoch 1", finding.message)


def test_style_bert_vits2_goes_on_without_a_model_of_the_other_kind():
    case = build_case("style-bert-vits2/healthy")
    save_safetensors(Path(case["config"]).parent / "models/G_0.safetensors", {"dec.cond.weight": (1, 7, 1)})
    (finding,) = scanned(case)
    assert (finding.effect, "gin_channels 7, but model.gin_channels is" in finding.message) == ("damage", True)


def test_xtts_needs_a_row_for_each_token_of_its_vocabulary():
    Path("v.json").write_text(json.dumps({"model": {"type": "BPE", "vocab": {"a": 0, "b": 8}, "merges": []}}))
    path = save("model.pth", {"model": tensors({"xtts.gpt.text_embedding.weight": (6681, 1)})})
    (finding,) = scanned(
        "coqui-xtts/healthy", {"model_args.tokenizer_file": "v.json", "model_args.xtts_checkpoint": path}
    )
    assert (finding.raises, "6681 symbols, but vocab.json has 9" in finding.message) == ("RuntimeError", True)


def test_an_exported_model_is_no_start_for_rvc():
    (finding,) = scanned("rvc/healthy", checkpoint=save("voice.pth", {"weight": tensors(RVC)}))
    assert (finding.rule, finding.raises) == ("incomplete-checkpoint", "KeyError")


def test_an_earlier_run_wins_and_is_still_seen_after_a_repair():
    case = build_case("rvc/blank-line")
    folder = Path(case["config"]).parent
    for name in ("G_10.pth", "D_10.pth"):
        save(folder / name, generator(RVC | {FEATURES: (192, 256)}))
    assert [item.rule for item in scanned(case, checkpoint=save("G.pth", generator(RVC)))] == ["unused-checkpoint"]
    after = tts_datacheck.fix(case["target"], case["config"]).after
    assert [item.rule for item in about_checkpoints(after)] == ["checkpoint-mismatch"]


def test_an_absent_pretrained_model_matters_only_in_a_checkout():
    case = build_case("vits-fast/healthy")
    assert scanned(case) == []
    Path("finetune_speaker_v2.py").write_text("")
    assert [(item.rule, item.effect) for item in scanned(case)] == [("missing-checkpoint", "advice")]


def test_a_named_checkpoint_must_be_a_file(vits, datacheck):
    run = datacheck("scan", "--config", "config.json", "--checkpoint", "wavs")
    assert (run.code, "wavs is no file" in run.err) == (2, True)


def test_without_a_trainer_the_file_is_only_checked_to_be_whole(vits):
    scan = tts_datacheck.scan("wavs", checkpoint=save_safetensors("a.safetensors", VITS))
    assert (about_checkpoints(scan), any("a.safetensors fits" in line for line in scan.not_checked)) == ([], True)
