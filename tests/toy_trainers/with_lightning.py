"""Lightning on two GPUs, with a stream for its validation."""

import lightning
import torch
from clips import pad, read_clip, read_rows
from torch.utils.data import DataLoader, IterableDataset


class Clips(list):
    def __getitem__(self, index):
        return read_clip(super().__getitem__(index)[0])[0]


class Stream(IterableDataset):
    def __init__(self):
        self.rows = read_rows("val.txt")

    def __iter__(self):
        return (read_clip(path)[0] for path, _ in self.rows)


class Data(lightning.LightningDataModule):
    def setup(self, stage):
        self.clips = Clips(read_rows("train.txt"))

    def train_dataloader(self):
        return DataLoader(self.clips, 4, collate_fn=pad)

    def val_dataloader(self):
        return DataLoader(Stream(), 2, collate_fn=pad)


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)


lightning.Trainer(accelerator="gpu", devices=2, strategy="ddp", precision="16-mixed").fit(Model(), Data())
