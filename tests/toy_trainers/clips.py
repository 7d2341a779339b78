"""What the toy trainers share."""

import wave

import torch


def read_rows(path):
    with open(path, encoding="utf-8") as file:
        return [line.strip().split("|") for line in file]


def read_clip(path):
    """Channels by samples, and the rate."""
    with open(path, "rb") as file, wave.open(file) as clip:
        samples = torch.frombuffer(bytearray(clip.readframes(clip.getnframes())), dtype=torch.int16)
        return samples.view(-1, clip.getnchannels()).T / 32768, clip.getframerate()


def pad(clips):
    longest = max(clip.shape[-1] for clip in clips)
    return torch.stack([torch.nn.functional.pad(clip, (0, longest - clip.shape[-1])) for clip in clips])
