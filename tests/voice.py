"""The sample's sentences in a voice that the smallest Whisper understands: Piper's, trained on LJ Speech."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download

from sample_data.synthesise import SENTENCES
from tests.builders import SAMPLE

_WOMAN = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
MAN = "en/en_US/john/medium/en_US-john-medium.onnx"
_PHONEMES = [line.split("|")[1] for line in (SAMPLE / "train.txt").read_text(encoding="utf-8").splitlines()]


@cache
def _piper(voice):
    model, config = (hf_hub_download("rhasspy/piper-voices", name) for name in (voice, f"{voice}.json"))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options), json.loads(Path(config).read_bytes())["phoneme_id_map"]


def phonemes(sentence):
    return _PHONEMES[SENTENCES.index(sentence)]


@cache
def spoken(sentence, voice=_WOMAN):
    """At 22,050 Hz. With no noise, the voice says it alike each time."""
    session, table = _piper(voice)
    ids = [number for symbol in f"^{phonemes(sentence)}" for number in (*table.get(symbol, ()), *table["_"])]
    ids += table["$"]
    inputs = {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": np.float32([0, 1, 0])}
    return session.run(None, inputs)[0].ravel()
