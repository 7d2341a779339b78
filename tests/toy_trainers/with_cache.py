"""In the manner of Coqui: a dataset fills its cache through a loader of its own, while it is made."""

from clips import read_rows
from torch.utils.data import DataLoader, Dataset


class Texts(Dataset):
    def __init__(self, path):
        self.rows = read_rows(path)
        self.lengths = [int(length) for length in DataLoader([len(text) for _, text in self.rows], num_workers=1)]

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        return self.lengths[index]


for batch in DataLoader(Texts("train.txt"), 4):
    raise AssertionError(f"A trial run does not train on {batch}")
for batch in DataLoader(Texts("val.txt"), 2):
    raise AssertionError(f"A trial run does not validate on {batch}")
