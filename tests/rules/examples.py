"""For each rule, a set on which it fires. An example writes its files, and returns the keywords to scan them with."""

from functools import partial
from pathlib import Path

import numpy as np

import tts_datacheck
from tests import corpora
from tests.builders import VitsSet, build_case, keywords, speech, write
from tests.checkpoint_files import Instance, save
from tests.config.test_checkout import SCRIPT
from tests.formats import test_kaldi
from tests.repair import test_phonemes
from tests.rules import test_acoustics, test_sound
from tests.speech import test_voices
from tests.trainers import test_checkpoints as weights
from tests.trainers import test_f5, test_piper
from tests.variations import put, substitute

RECORDED = {
    "missing-field": "qwen3-tts/empty-and-null-text",
    "missing-reference": "qwen3-tts/no-ref-audio-key",
    "over-token-budget": "voxcpm/over-token-budget",
    "partial-key": "voxcpm/duration-on-some-rows",
    "uneven-references": "qwen3-tts/each-clip-its-own-reference",
    "bad-table": "gpt-sovits-s1/semantic-header-missing",
    "bad-twin": "fullsubnet/validation-clean-name",
    "blank-line": "piper/blank-line",
    "broken-feature": "gpt-sovits-s2/corrupt-hubert-becomes-zeros",
    "byte-order-mark": "coqui-vits/silent-drops",
    "cut-off": "vits/sample-formats",
    "dictionary-mismatch": "diffsinger/phoneme-not-covered",
    "durations-mismatch": "diffsinger/durations-against-audio",
    "empty-bucket": "applio/healthy",
    "empty-first-bucket": "vits/empty-first-bucket",
    "empty-text": "coqui-xtts/text-too-long-or-empty",
    "empty-validation": "coqui-vits/only-evaluation-row-missing",
    "inconsistent-keys": "applio/stale-config-rate",
    "lost-shard": "cosyvoice/text-line-missing",
    "lost-to-shift": "vits2/multi-short-clip-shifts-lengths",
    "loudness-outlier": "coqui-vits/float-over-full-scale",
    "misplaced-key": "vits2/mix-long-texts-empty-first-bucket",
    "missing-audio": "applio/missing-mute-files",
    "missing-feature": "bert-vits2/missing-bert-feature",
    "missing-key": "vits2/shipped-config-lacks-discriminator-type",
    "missing-speaker": "styletts2/missing-speaker-column",
    "missing-step": "gpt-sovits-s2/seed-missing-name2text",
    "more-tokens-than-frames": "vits/more-tokens-than-frames",
    "never-learns": "gpt-sovits-s1/optimizer-never-steps",
    "non-finite-audio": "vits2/seed-nan-spline",
    "not-mono": "coqui-vits/stereo",
    "not-phonemes": "vits/blank-last-line",
    "not-wav": "vits2/mix-mp3-rate-overlong",
    "nothing-to-train": "applio/empty-filelist",
    "open-quote": "piper/open-quote",
    "over-full-scale": "coqui-vits/float-over-full-scale",
    "path-form": "coqui-vits/silent-drops",
    "phoneme-rate": "gpt-sovits-s1/phoneme-rate-drops",
    "raw-text": "vits-fast/raw-text-flag",
    "shifts-lengths": "vits2/multi-short-clip-shifts-lengths",
    "silent-audio": "vits2/mix-speaker-name-silence-24bit",
    "similar-speakers": "piper/too-many-speakers",
    "speaker-count": "piper/too-many-speakers",
    "speaker-folder": "ddsp-svc/speaker-folder-names",
    "speaker-not-a-number": "vits2/mix-speaker-name-silence-24bit",
    "speaker-out-of-range": "applio/numbered-folder-as-speaker",
    "speakers-ignored": "coqui-vits/healthy-coqui-format-two-gpus",
    "speech-rate-outlier": "coqui-vits/silent-drops",
    "stale-cache": "applio/stale-features",
    "stale-cache-folder": "coqui-vits/stale-phoneme-cache",
    "stale-feature": "applio/stale-config-rate",
    "text-too-long": "bert-vits2/long-phone-string",
    "too-few-columns": "coqui-vits/two-columns",
    "too-few-steps": "applio/not-enough-batches",
    "too-long": "applio/outside-buckets",
    "too-many-tokens": "coqui-xtts/text-too-long-or-empty",
    "too-short": "applio/outside-buckets",
    "truncated-audio": "vits/mix-silent-drops-4gpu",
    "unknown-language": "coqui-xtts/language-not-set",
    "unknown-speaker": "bert-vits2/unknown-speaker",
    "unknown-symbol": "bert-vits2/wrong-phone",
    "unlisted-clips": "gpt-sovits-s2/no-name-in-common",
    "unmerged-parts": "gpt-sovits-s2/unmerged-name2text-part",
    "unreadable-audio": "coqui-xtts/missing-files",
    "unusable-name": "vits/folder-name-contains-wav",
    "upsampled": "bert-vits2/wrong-rate",
    "validation-layout": "fullsubnet/only-no-reverb",
    "validation-leak": "vits2/fine-batch-larger-than-set",
    "wasteful-buckets": "applio/healthy",
    "wrong-columns": "gpt-sovits-s2/rows-skipped",
    "wrong-encoding": "vits/utf16-list",
    "wrong-feature-shape": "ddsp-svc/encoder-width-mismatch",
    "wrong-header": "coqui-xtts/header-with-bom",
    "wrong-rate": "applio/stale-config-rate",
    "wrong-sample-type": "rvc/int16-not-rescaled",
    "wrong-separator": "f5-tts/skipped-in-preparation",
    "wrong-value": "coqui-xtts/language-not-set",
}


def case(name, change=lambda: None, **options):
    built = build_case(name)
    change()
    return {"target": built["target"], "config": built["config"], **keywords(built), **options}


def vits(change=lambda data: None, **options):
    change(VitsSet(Path.cwd()))
    return {"target": "train.txt", "config": "config.json", **options}


def row(text):
    return vits(lambda data: data.set_row(1, text))


def setting(**changes):
    return vits(lambda data: data.configure(**changes))


def clip(signal, **options):
    """Among clips that are long enough to be judged."""
    for number, valid in enumerate(test_acoustics.CLIPS):
        write(f"voice/{number}.wav", signal if number == 2 else valid)
    return {"target": "voice", **options}


def folders(*names, rate=22050, **options):
    for number, name in enumerate(names):
        write(f"voice/{name}/{number}.wav", speech(2, number), rate if number else 22050)
    return {"target": "voice", **options}


def table(*lines, encoding="utf-8", **options):
    for name in ("a/1", "a/2", "a/3", "a/4", "b/1"):
        write(f"{name}.wav", speech(2, ord(name[0]) + int(name[-1])))
    Path("voice.list").write_bytes("\n".join(lines).encode(encoding))
    return {"target": "voice.list", **options}


def checkpoint(content):
    return vits(checkpoint=save("G.pth", content))


def broken_checkpoint():
    Path("G.pth").write_text("<!DOCTYPE html>")
    return vits(checkpoint="G.pth")


def unused_checkpoint():
    for name in ("G_10.pth", "D_10.pth"):
        Path("logs/voice").mkdir(parents=True, exist_ok=True)
        save(f"logs/voice/{name}", weights.generator(weights.RVC))
    return case("rvc/healthy", checkpoint=save("G.pth", weights.generator(weights.RVC)))


def a_name_twice(more_phones):
    path = Path("logs/voice/2-name2text.txt")
    lines = path.read_text(encoding="utf-8").splitlines()
    name, phones, *rest = lines[0].split("\t")
    path.write_text("\n".join([*lines, "\t".join([name, phones + more_phones, *rest])]) + "\n", encoding="utf-8")


def broken_header(data):
    whole = Path("wavs/1.wav").read_bytes()
    Path("wavs/1.wav").write_bytes(whole[:4] + bytes(4) + whole[8:40] + bytes(4) + whole[44:])


def upper_case_ending():
    Path("logs/voice/0_gt_wavs/0_1.wav").rename("logs/voice/0_gt_wavs/0_1.WAV")
    substitute("logs/voice/filelist.txt", "0_1.wav|", "0_1.WAV|")


def new_take(data):
    write("wavs/1.wav", speech(), 16000)
    data.fix(apply=True)
    write("wavs/1.wav", speech(1.5, 40), 16000)


def unpatched_script(data):
    data.configure(data__boundaries=[32, 900])
    Path("train.py").write_text(SCRIPT, encoding="utf-8")


def no_tokens(data):
    data.configure(train__batch_size=1, data__add_blank=False)
    data.set_row(1, "wavs/1.wav|你好")


def stock_validation():
    options = case("styletts2/healthy")
    tts_datacheck.scan(config=options["config"]).files["validation"].write_text("LJ022-0023.wav|a.|0\n")
    return options | folders(*"abcdefgh")


def older_piper(line, workers):
    test_piper.write_list(line)
    return {"target": "metadata.csv", "trainer": "piper", "settings": {"max-workers": workers}}


def broken_vocabulary():
    test_f5.prepare(test_f5.clips(), vocabulary=f"!\n{test_f5.LETTERS}")
    return {"target": test_f5.PROJECT, "trainer": "f5-tts"}


def an_imbalance():
    write("voice/Ana/1.wav", speech(30))
    return folders("Bo")


POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 44144\n"
NOTES = [f"a/{number}.wav|This is the sentence.|{note}" for number, note in enumerate(("redo", "fine", "ok", "ok"), 1)]
MADE = {
    **{
        name: partial(case, "voxcpm/healthy", partial(substitute, "data/train.jsonl", '"text"', f'{start}"text"'))
        for name, start in {
            "broken-json": ",",
            "mixed-key": '"text": 1}\n{',
            "wrong-duration": '"duration": 2910, ',
            "unusable-reference": '"ref_audio": "finetune.yaml", ',
        }.items()
    },
    "leaked-reference": lambda: case(
        "voxcpm/healthy",
        partial(substitute, "data/train.jsonl", '"text"', '"ref_audio": "data/wavs/c02.wav", "text"'),
        val="data/train.jsonl",
    ),
    "bad-feature-values": lambda: case(
        "gpt-sovits-s1/healthy", partial(substitute, "logs/voice/6-name2semantic.tsv", "\t131 ", "\t2000 ")
    ),
    "bad-numbers": lambda: case(
        "bert-vits2/healthy", partial(substitute, "filelists/train.list", "0 0 2 0 0|", "0 0 2|")
    ),
    "broken-cache": lambda: vits(lambda data: (data.as_vits(), Path("wavs/1.spec.pt").touch())),
    "broken-checkpoint": broken_checkpoint,
    "broken-header": lambda: vits(broken_header),
    "broken-vocabulary": broken_vocabulary,
    "checkpoint-mismatch": lambda: checkpoint(weights.generator({weights.SYMBOLS: (68, 192)})),
    "clips-in-subfolders": lambda: folders("wavs", "wavs", trainer="rvc"),
    "config-syntax": lambda: vits(lambda data: substitute("config.json", "{", "{ // mine")),
    "digits-in-text": lambda: row("wavs/1.wav|clip 12."),
    "duplicate-audio": lambda: vits(lambda data: data.set_row(1, data.rows[1])),
    "empty-list": lambda: case("fullsubnet/healthy", lambda: Path("lists/noise.txt").write_text("")),
    "fewer-rows-than-workers": lambda: older_piper("c{number}|{text}", 8),
    "garbled-text": lambda: row("wavs/1.wav|?????"),
    "hum": lambda: clip(test_acoustics.PLANTED["hum"]),
    "rumble": lambda: clip(test_acoustics.PLANTED["rumble"]),
    "two-voices": lambda: clip(test_voices.both_at_once(), listen=True),
    "unlisted-audio": lambda: vits(lambda data: write("wavs/extra.wav", test_sound.CLIP)),
    "incomplete-checkpoint": lambda: case(
        "rvc/healthy", checkpoint=save("voice.pth", {"weight": weights.tensors(weights.RVC)})
    ),
    "lfs-pointer": lambda: vits(lambda data: Path("wavs/1.wav").write_text(POINTER)),
    "damaged-shard": lambda: corpora.save("000.tar", b"") or {"target": "000.tar"},
    "long-silence": lambda: clip(np.pad(test_sound.CLIP, 44100)),
    "lost-tail": lambda: case("fullsubnet/healthy", gpus=1, batch_size=3),
    "markup-in-text": lambda: row("wavs/1.wav|hello {name}."),
    "misread-script": test_phonemes.kanji_through_espeak,
    "missing-checkpoint": lambda: case("vits-fast/healthy", Path("finetune_speaker_v2.py").touch),
    "missing-list": lambda: vits(lambda data: Path("val.txt").unlink()),
    "misspelt-key": lambda: setting(data__hop_length=..., data__hop_lenght=256),
    "mixed-rates": lambda: folders(".", ".", ".", rate=16000),
    "needs-patch": lambda: setting(data__boundaries=[32, 900]),
    "no-tokens": lambda: vits(no_tokens),
    "non-data-line": lambda: vits(lambda data: data.write(["# my clips", *data.rows])),
    "other-list": lambda: vits(lambda data: data.write(data.rows, "copy.txt"), target="copy.txt"),
    "overwrites-audio": lambda: case("rvc/healthy", upper_case_ending),
    "padding": lambda: vits(lambda data: data.write([line.replace("|", "| ") for line in data.rows])),
    "plain-corpus": lambda: {"target": test_phonemes.corpus("the cat is red."), "trainer": "vits", "language": "en"},
    "rare-phoneme": test_phonemes.lacking_a_sound,
    "rare-symbol": lambda: vits(lambda data: data.write([*data.rows * 40, "wavs/1.wav|a quiz."])),
    "refused-checkpoint": lambda: checkpoint(weights.generator(weights.VITS, folder=Instance("pathlib.PosixPath"))),
    "repeated-key": lambda: case("gpt-sovits-s2/healthy", partial(a_name_twice, " .")),
    "same-base-name": lambda: table("a/1.wav|me|EN|One.", "b/1.wav|me|EN|Two.", trainer="gpt-sovits"),
    "several-voices": lambda: folders("Ana", "Bo", trainer="rvc"),
    "small-validation": lambda: vits(min_val=3),
    "speaker-imbalance": an_imbalance,
    "stale-cleaned-list": lambda: vits(
        lambda data: data.write(data.rows[:6], "train.txt.cleaned"), target="train.txt.cleaned"
    ),
    "stale-copy": lambda: vits(new_take),
    "stock-validation": stock_validation,
    "stray-characters": lambda: row("\u200bwavs/1.wav|a clip."),
    "stray-files": lambda: case(
        "style-bert-vits2/healthy", partial(put, "Data/voice/wavs/voice-2.f0.npy", npy={"shape": [100]})
    ),
    "superseded-row": lambda: case("gpt-sovits-s2/healthy", partial(a_name_twice, "")),
    "text-taken-for-speaker": lambda: older_piper("c{number}|{text}|{text}", 2),
    "unexpected-key": lambda: case(
        "fullsubnet/healthy",
        partial(substitute, "fullsubnet/train.toml", "silence_length", "colour = 1\nsilence_length"),
    ),
    "command-for-clip": lambda: {"target": test_kaldi.folder(clip="sox wavs/{n}.wav -t wav - speed 0.9 |")},
    "repeated-ids": lambda: {"target": test_kaldi.folder(text="u1 One.\nu1 Two.\n")},
    "unmatched-ids": lambda: {"target": test_kaldi.folder(text="u1 One.\nu9 Two.\n")},
    "unpatched-script": lambda: vits(unpatched_script),
    "unsure-column": lambda: table(*NOTES, trainer="generic"),
    "unsure-encoding": lambda: table("a/1.wav|好", encoding="gbk"),
    "unsure-speakers": lambda: folders("poems", "news"),
    "unused-checkpoint": unused_checkpoint,
    "wrong-language": lambda: table("a/1.wav|me|EN|今天天气很好。", trainer="gpt-sovits"),
    **{name: partial(clip, test_sound.PLANTED[name]) for name in ("clipping", "dc-offset", "noisy")},
    **{
        name: partial(clip, test_acoustics.PLANTED[name], listen=True)
        for name in ("other-voice", "background-sound", "reverb", "near-duplicate")
    },
}
SCANNED = {name: partial(case, recorded) for name, recorded in RECORDED.items()} | MADE
