"""Whisper as its publisher stores it, rewritten for CTranslate2 in 8 bits. That library's own way needs torch."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import WhisperSpec
from safetensors import SafetensorError, safe_open
from tokenizers import Tokenizer

from tts_datacheck.core import storage, words
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.measure.models import WEIGHTS

_TIMESTAMP_SECONDS = 0.02


def convert(source: Path, target: Path) -> None:
    try:
        spec = _make_spec(source)
        # Read from the file one by one, so that the weights are in memory once and not twice.
        with safe_open(source / WEIGHTS, "numpy") as file:
            weights = _Weights(file)
            weights.fill_encoder(spec.encoder)
            weights.fill_decoder(spec.decoder)
        spec.validate()
    except (SafetensorError, KeyError, ValueError) as error:
        raise DatacheckError(
            "{path} is damaged, or is not a Whisper model ({reason}). Delete it, and fetch it again.",
            path=words.shown(source),
            reason=words.shortened(storage.reason(error), 200),
        ) from error
    spec.optimize(quantization="int8_float32")
    target.mkdir(parents=True, exist_ok=True)
    spec.save(str(target))
    shutil.copyfile(source / "tokenizer.json", target / "tokenizer.json")


def _make_spec(source: Path) -> Any:
    """A model of the right shape, with its vocabulary and without its weights."""
    shape, decoding = (json.loads((source / name).read_bytes()) for name in ("config.json", "generation_config.json"))
    spec = WhisperSpec(
        *(shape[f"{half}_{count}"] for half in ("encoder", "decoder") for count in ("layers", "attention_heads"))
    )
    ids = Tokenizer.from_buffer((source / "tokenizer.json").read_bytes()).get_vocab()
    timestamps = [f"<|{step * _TIMESTAMP_SECONDS:.2f}|>" for step in range(shape["vocab_size"] - len(ids))]
    spec.register_vocabulary([*sorted(ids, key=ids.__getitem__), *timestamps])
    spec.config.suppress_ids = decoding["suppress_tokens"]
    spec.config.suppress_ids_begin = decoding["begin_suppress_tokens"]
    spec.config.alignment_heads = decoding.get("alignment_heads", spec.config.alignment_heads)
    spec.config.lang_ids = sorted(decoding.get("lang_to_id", {}).values())
    return spec


class _Weights:
    def __init__(self, file: Any) -> None:
        self.file = file

    def fill_encoder(self, encoder: Any) -> None:
        self._projection(encoder.conv1, "encoder.conv1")
        self._projection(encoder.conv2, "encoder.conv2")
        self._stack(encoder, "encoder")

    def fill_decoder(self, decoder: Any) -> None:
        decoder.embeddings.weight = decoder.projection.weight = self._tensor("decoder.embed_tokens.weight")
        self._stack(decoder, "decoder")
        for number, layer in enumerate(decoder.layer):
            self._attention(layer.attention, f"decoder.layers.{number}.encoder_attn", ("q", "k v", "out"))

    def _stack(self, stack: Any, name: str) -> None:
        stack.position_encodings.encodings = self._tensor(f"{name}.embed_positions.weight")
        self._norm(stack.layer_norm, f"{name}.layer_norm")
        for number, layer in enumerate(stack.layer):
            prefix = f"{name}.layers.{number}"
            self._attention(layer.self_attention, f"{prefix}.self_attn", ("q k v", "out"))
            self._projection(layer.ffn.linear_0, f"{prefix}.fc1")
            self._projection(layer.ffn.linear_1, f"{prefix}.fc2")
            self._norm(layer.ffn.layer_norm, f"{prefix}.final_layer_norm")

    def _attention(self, attention: Any, name: str, groups: tuple[str, ...]) -> None:
        for linear, group in zip(attention.linear, groups, strict=True):
            self._projection(linear, *(f"{name}.{part}_proj" for part in group.split()))
        self._norm(attention.layer_norm, f"{name}_layer_norm")

    def _projection(self, linear: Any, *names: str) -> None:
        """CTranslate2 fuses the projections of one input. Whisper's keys have no bias."""
        weights = [self._tensor(f"{name}.weight") for name in names]
        linear.weight = np.concatenate(weights)
        linear.bias = np.concatenate(
            [
                np.zeros(len(weight), np.float32) if name.endswith("k_proj") else self._tensor(f"{name}.bias")
                for name, weight in zip(names, weights, strict=True)
            ]
        )

    def _norm(self, norm: Any, name: str) -> None:
        norm.gamma, norm.beta = self._tensor(f"{name}.weight"), self._tensor(f"{name}.bias")

    def _tensor(self, name: str) -> Any:
        """A large model comes in 16 bits, and would take twice the memory if all of it were widened at once."""
        return self.file.get_tensor(f"model.{name}")
