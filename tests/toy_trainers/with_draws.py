"""In the manner of XTTS: an item is the next draw, a known bad row is skipped unread, and NaN means "none"."""

import itertools

import torch
from clips import read_clip, read_rows
from torch.utils.data import DataLoader, Dataset


class Clips(Dataset):
    def __init__(self):
        self._draws = itertools.cycle(read_rows("train.txt"))

    def __len__(self):
        return 7

    def __getitem__(self, index):
        path, text = next(self._draws)
        return self[-1] if text == "known bad." else (read_clip(path)[0], torch.tensor([torch.nan]))


for batch in DataLoader(Clips()):
    raise AssertionError(f"A trial run does not train on {batch}")
