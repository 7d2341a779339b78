"""In the manner of StyleTTS2: each item also loads another row, here the rows in turn in place of a draw."""

import itertools

from clips import read_clip, read_rows
from torch.utils.data import DataLoader, Dataset


class Clips(Dataset):
    def __init__(self):
        self.rows = read_rows("train.txt")
        self._references = itertools.cycle([path for path, _ in self.rows])
        self._visits = itertools.count()

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        path, text = self.rows[index]
        if text == "at times." and next(self._visits) % 2 == 0:
            raise KeyError(path)
        return read_clip(path)[0], read_clip(next(self._references))[0]


for batch in DataLoader(Clips()):
    raise AssertionError(f"A trial run does not train on {batch}")
