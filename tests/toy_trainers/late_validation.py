"""The model comes first, rows are names in a table with a header, and the validation loader waits for an epoch."""

import csv

import torch
from clips import pad, read_clip
from torch.utils.data import DataLoader, Dataset, Subset


class Clips(Dataset):
    def __init__(self):
        with open("metadata.csv", encoding="utf-8") as file:
            self.items = [{"file": f"wavs/{row['id']}.wav"} for row in csv.DictReader(file)]

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        return read_clip(self.items[index]["file"])[0]


model = torch.nn.Linear(1, 1).to("cuda:0")
clips = Clips()
loader = DataLoader(
    Subset(clips, range(7)), 3, shuffle=True, drop_last=True, collate_fn=lambda c: pad(c), num_workers=1
)
while True:
    for batch in loader:
        raise AssertionError(f"A trial run does not train on {batch}")
    for batch in DataLoader(Subset(clips, [7, 8]), 1):
        raise AssertionError(f"A trial run does not validate on {batch}")
