"""Makes this folder's clips and lists with eSpeak NG, and plants their faults. Needs espeak-ng on PATH."""

import io
import subprocess
from pathlib import Path

import numpy as np
import soundfile
import soxr

HERE = Path(__file__).parent
RATE = 22050
SENTENCES = [
    "The ferry left the harbour before the baker had lit his first oven.",
    "She counted the lanterns along the pier and found that two were dark.",
    "A patient gardener plants trees whose shade will cool somebody else.",
    "By the time the kettle boiled, the rain had turned into a fine grey mist.",
    "Nobody in the village could remember who had built the little stone bridge.",
    "He folded the map twice, put it in his pocket, and walked the other way.",
    "The orchestra tuned for so long that the audience began to hum along.",
    "Every autumn the geese pass over the school just as the morning bell rings.",
    "Please leave the blue umbrella by the door, where the postman can see it.",
    "The lighthouse keeper wrote down the wind, the tide and the name of every passing ship, and when the winter "
    "came and no ships passed, he wrote down the names of the birds instead, one by one.",
    "Our neighbour keeps bees on the roof and sells the honey on Thursdays.",
    "It was the smallest library in the county, but it never closed for lunch.",
    "A cold wind came down from the hills and rattled every shutter in the street.",
    "They measured the old oak with a ball of string and three patient children.",
    "The night train stops here only if somebody waves a lamp from the platform.",
    "After the storm we found a rowing boat resting in the middle of the orchard.",
    "The clockmaker said that the watch was fine and that we were simply late.",
    "Fresh bread, a sharp cheese and a quiet bench are all that lunch requires.",
    "When the fog lifted, the island was much closer than anyone had guessed.",
    "My uncle whistles the same eight notes whenever he has lost his glasses.",
    "The painter waited a whole week for the light to fall on the yellow wall.",
    "Write the address clearly, or the parcel will go on a long holiday without you.",
]


def espeak(*arguments: str) -> bytes:
    return subprocess.run(["espeak-ng", "-v", "en-us", *arguments], capture_output=True, check=True).stdout


def write_clip(number: int, sentence: str) -> None:
    """All last over 3.5 s, which leaves the trainer's first bucket empty."""
    signal, _ = soundfile.read(io.BytesIO(espeak("-s", str(150 + number * 7 % 20), "--stdout", sentence)))
    signal, path = 0.6 * (signal - signal.mean()), HERE / "wavs" / f"clip{number:02d}.wav"
    if number == 3:
        soundfile.write(path, soxr.resample(signal, RATE, 32000), 32000)
    elif number == 7:
        soundfile.write(path, np.stack([signal, signal], axis=1), RATE)
    elif number == 17:
        soundfile.write(path, (signal * 4).clip(-1, 1) / 3, RATE)
    elif number != 20:
        soundfile.write(path, signal, RATE)


def row(number: int, sentence: str) -> str:
    phonemes = (
        " , ".join(espeak("-q", "--ipa", sentence).decode().strip().split("\n"))
        .replace(" ,  ", ", ")
        .replace(" , ", ", ")
    )
    path = f"D:\\voice\\wavs\\clip{number:02d}.wav" if number == 12 else f"wavs/clip{number:02d}.wav"
    return f"{path}|{phonemes.replace(' ', chr(0xA0), 1) if number == 14 else phonemes}.\n"


if __name__ == "__main__":
    (HERE / "wavs").mkdir(exist_ok=True)
    for item in enumerate(SENTENCES, 1):
        write_clip(*item)
    (HERE / "train.txt").write_bytes("".join(row(*item) for item in enumerate(SENTENCES, 1)).encode())
    (HERE / "val.txt").write_bytes(b"")
