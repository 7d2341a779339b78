"""In the manner of VITS: it insists on GPUs, starts a process for each, and tidies up before it trains.

A row's text can ask for a fault that no file would cause.
"""

import argparse
import json
import os
import random
import shutil
import time

import torch
from clips import pad, read_clip, read_rows
from torch.utils.data import DataLoader, Dataset, DistributedSampler


class Clips(Dataset):
    def __init__(self, path, rate):
        self.rows = [(clip, text) for clip, text in read_rows(path) if len(text) < 100]
        self.sizes = [os.path.getsize(clip) for clip, _ in self.rows]
        random.Random(1).shuffle(order := list(range(len(self.rows))))
        self.rows, self.sizes = [self.rows[i] for i in order], [self.sizes[i] for i in order]
        self.rate = rate

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        path, text = self.rows[index]
        clip, rate = read_clip(path)
        if rate != self.rate:
            raise ValueError(f"{rate} Hz is not {self.rate} Hz")
        torch.save(clip, path.replace(".wav", ".spec.pt"))
        if text == "pass on.":
            return self[index - 1]
        if text == "complain.":
            print("Something is odd, but never mind")
        if text == "abort.":
            os.abort()
        while text == "hang.":
            time.sleep(0.05)
        return clip * torch.tensor({"nan.": float("nan"), "loud.": 32768}.get(text, 1), device="cuda")


class ShortClips(DistributedSampler):
    def __iter__(self):
        kept = [index for index, size in enumerate(self.dataset.sizes) if size < 100_000]
        if not kept:
            raise ZeroDivisionError("no clip is short enough")
        own = kept[self.rank :: self.num_replicas]
        return iter([own[start : start + 4] for start in range(0, len(own), 4)])


def run(rank, gpus, config):
    torch.distributed.init_process_group("nccl", init_method="env://", world_size=gpus, rank=rank)
    torch.cuda.set_device(rank)
    data = config["data"]
    eval_loader = DataLoader(Clips(data["validation_files"], data["sampling_rate"]), 2, collate_fn=lambda c: pad(c))
    clips = Clips(data["training_files"], data["sampling_rate"])
    loader = DataLoader(clips, batch_sampler=ShortClips(clips), collate_fn=pad, num_workers=2)
    torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1).cuda(rank))
    raise AssertionError(f"A trial run stops before {loader} and {eval_loader} are used")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("-c", required=True)
    parser.add_argument("-m")
    path = parser.parse_args().c
    assert torch.cuda.is_available()
    with open(path) as file:
        config = json.load(file)
    open(path, "w").close()
    shutil.rmtree("logs", ignore_errors=True)
    os.makedirs("logs/voice")
    torch.multiprocessing.spawn(run, (torch.cuda.device_count(), config), torch.cuda.device_count())
