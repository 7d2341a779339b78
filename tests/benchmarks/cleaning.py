"""How well --clean, --best and the rules on voices work: python tests/benchmarks/cleaning.py SPEECH [MUSIC].

SPEECH has a folder of real clips for each speaker, and MUSIC has pieces of music. Faults are planted in copies.
"""

import io
import os
import sys
import tempfile
from itertools import combinations, groupby
from operator import itemgetter
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy import signal

import tts_datacheck

RATE = 16_000
RANDOM = np.random.default_rng(0)


def read(path):
    samples, rate = soundfile.read(path, always_2d=True)
    samples = soxr.resample(samples.mean(axis=1), rate, RATE)[: 15 * RATE]
    return (samples - samples.mean()) / np.abs(samples).max() * 0.4


def under(sound, voice, decibels):
    return np.resize(sound, len(voice)) * voice.std() / sound.std() * 10 ** (-decibels / 20)


def hummed(voice, drift=0.0):
    time, hertz = np.arange(len(voice)) / RATE, RANDOM.choice([50, 60]) + RANDOM.uniform(-0.2, 0.2)
    phase = 2 * np.pi * np.cumsum(hertz + drift * np.sin(time)) / RATE
    return voice + under(sum(np.sin(n * phase + RANDOM.uniform(0, 7)) / n for n in range(1, 9)), voice, 20)


def hummed_in_part(voice, seconds):
    """Or all of a shorter clip."""
    start = RANDOM.integers(max(len(voice) - seconds * RATE, 1))
    part = slice(start, start + seconds * RATE)
    return np.r_[voice[:start], hummed(voice)[part], voice[part.stop :]]


def rumbling(voice):
    low = signal.sosfilt(signal.butter(4, 30, fs=RATE, output="sos"), RANDOM.normal(size=len(voice)))
    return voice + under(low, voice, 10)


def clipped(voice, share=0.01):
    top = np.quantile(np.abs(voice), 1 - share)
    return voice.clip(-top, top)


def with_other(voice, other, decibels):
    """For 1.5 s, where both speak loudest."""

    def loudest(sound):
        return int(np.argmax(signal.fftconvolve(np.abs(sound), np.ones(length), "valid")))

    length, mixed = RATE * 3 // 2, voice.copy()
    own = mixed[loudest(voice) :][:length]
    own += under(other[loudest(other) :][:length], own, decibels)
    return mixed


def write_set(clips):
    """In a new folder, which becomes the current one."""
    os.chdir(tempfile.mkdtemp(dir=SCRATCH.name))
    for number, (_, samples) in enumerate(clips):
        soundfile.write(f"{number}.wav", samples, RATE, "PCM_16")
    rows = (f'{{"audio_filepath": "{n}.wav", "speaker": "{speaker}"}}\n' for n, (speaker, _) in enumerate(clips))
    Path("set.jsonl").write_text("".join(rows))
    return "set.jsonl"


def flagged(scan, rule):
    return {line - 1 for item in scan.findings if item.rule == rule for line in item.lines}


def error_db(sound, voice):
    error = sound * (voice @ voice) / (sound @ voice) - voice
    return 10 * np.log10(error @ error / (voice @ voice) + 1e-6)


def report_cure(name, clips, plant):
    planted = [(speaker, plant(voice)) for speaker, voice in clips]
    repair = tts_datacheck.fix(write_set(planted), clean=True)
    cured = [soundfile.read(io.BytesIO(Path(path).read_bytes()))[0] for path in repair.after.rows["audio"]]
    before = [error_db(sound, voice) for (_, sound), (_, voice) in zip(planted, clips, strict=True)]
    after = np.array([error_db(sound, voice) for sound, (_, voice) in zip(cured, clips, strict=True)])
    count = len({item.line for item in repair.changes if item.action == "clean"})
    print(
        f"{name}: {count} of {len(clips)} cleaned; median error {np.median(before):.0f} to {np.median(after):.0f} dB;"
    )
    print(f"  {(after <= -35).sum()} end 35 dB down or more, and {(after > np.array(before) + 1).sum()} are worse")


def as_a_word(voice):
    """Its loudest half second, between two short pauses."""
    length = RATE // 2
    word = voice[int(np.argmax(signal.fftconvolve(voice**2, np.ones(length), "valid"))) :][:length]
    word = np.pad(word * signal.windows.tukey(length, 0.15), RATE // 8)
    return word + under(RANDOM.normal(size=len(word)), word, 46)


def report_words(clips):
    words = [(speaker, as_a_word(voice)) for speaker, voice in clips]
    for rule, plant in (("hum", hummed), ("rumble", rumbling)):
        sets = (words, [(speaker, plant(word)) for speaker, word in words])
        false, found = (len(flagged(tts_datacheck.scan(write_set(own)), rule)) for own in sets)
        print(f"In words of 0.75 s, {rule} is found in {found} of {len(words)}, and in {false} without it")


def report_voices(name, rule, clips):
    print(f"{name}: {len(flagged(tts_datacheck.scan(write_set(clips), listen=True), rule))} of {len(clips)} {rule}")


def report_talks(clips):
    """Each speaker with five clips or more: alone, and taking turns with the next."""

    def is_a_talk(sounds):
        os.chdir(tempfile.mkdtemp(dir=SCRATCH.name))
        soundfile.write("talk.wav", np.concatenate([np.pad(sound, (0, RATE // 2)) for sound in sounds]), RATE)
        return bool(tts_datacheck.prepare("talk.wav", trainer="rvc").cutting.talks)

    speakers = [own for _, group in groupby(clips, itemgetter(0)) if len(own := [clip for _, clip in group]) >= 5]
    pairs = [[clip for turn in zip(*two, strict=False) for clip in turn][:6] for two in combinations(speakers, 2)]
    for name, recordings in (("One speaker", speakers), ("Two in turn", pairs)):
        print(f"{name}: several people are heard in {sum(map(is_a_talk, recordings))} of {len(recordings)} recordings")


def main(speech, music=None):
    clips = [(path.parent.name, read(path)) for path in sorted(Path(speech).resolve().glob("*/*"))]
    pieces = [read(path) for path in sorted(Path(music).glob("*"))] if music else []
    own = tts_datacheck.scan(write_set(clips))
    faulty = set().union(*(flagged(own, rule) for rule in ("hum", "rumble", "clipping", "dc-offset")))
    print(f"{len(faulty)} of {len(clips)} clips have one of these faults as they are")
    clean = [clip for number, clip in enumerate(clips) if number not in faulty]
    report_words(clean)
    report_cure("Nothing planted", clean, lambda voice: voice)
    report_cure("Hum", clean, hummed)
    report_cure("Hum that drifts by 0.1 Hz", clean, lambda voice: hummed(voice, 0.1))
    report_cure("Hum for 3 s", clean, lambda voice: hummed_in_part(voice, 3))
    report_cure("Hum for 1 s", clean, lambda voice: hummed_in_part(voice, 1))
    report_cure("Rumble", clean, rumbling)
    report_cure("Offset", clean, lambda voice: voice + 0.05)
    report_cure("1% clipped", clean, clipped)

    clips = [(speaker, voice) for speaker, voice in clips if len(voice) > 2 * RATE]
    report_talks(clips)
    others = [clips[RANDOM.choice([n for n, clip in enumerate(clips) if clip[0] != own])][1] for own, _ in clips]
    pairs = list(zip(clips, others, strict=True))
    report_voices("Nothing planted", "two-voices", clips)
    for down in (0, 10):
        report_voices(f"Overlap, {down} dB down", "two-voices", [(s, with_other(v, o, down)) for (s, v), o in pairs])
    report_voices("A turn of 3 s", "two-voices", [(s, np.append(v[: 6 * RATE], o[: 3 * RATE])) for (s, v), o in pairs])
    for piece in pieces:
        mixed = [(s, v + under(piece, v, 12) * (n % 3 == 0)) for n, (s, v) in enumerate(clips)]
        report_voices("Music behind every third clip", "other-voice", mixed)


if __name__ == "__main__":
    with (SCRATCH := tempfile.TemporaryDirectory()):
        main(*sys.argv[1:])
