"""Which programs a trial run starts, and that none of them changes a file."""

import os
import shlex
import shutil
import sys

import pytest

from tests.builders import speech, write
from tests.trial.test_guards import guarded, withheld
from tts_datacheck.trial.guest.programs import UnknownCommandError, file_arguments, pipeline

needs_programs = pytest.mark.skipif(not (shutil.which("sox") and shutil.which("ffmpeg")), reason="needs sox and ffmpeg")
posix_shell = pytest.mark.skipif(os.name == "nt", reason="the lines are for a POSIX shell")


@pytest.mark.parametrize(
    ("command", "read", "written"),
    [
        ("ffmpeg -nostdin -threads 0 -i a.wav -f f32le -ac 1 -acodec pcm_f32le -ar 32000 -", "a.wav", ""),
        ("ffmpeg -y -read_ahead_limit -1 -i cache:pipe:0 -acodec pcm_s16le -vn -f wav -", "", ""),
        ("ffmpeg -i a.mp3 -af loudnorm=I=-23,aresample=16000 -f s16le pipe:1", "a.mp3", ""),
        ("ffmpeg -i a.wav b.wav -f s16le -", "a.wav", "b.wav"),
        ("ffmpeg -y -f s16le -i - a.wav", "", "a.wav"),
        ("ffprobe -v error -show_entries format=duration -of csv=p=0 a.wav", "a.wav", ""),
        ("sox a.wav -t raw -r 16000 -b 16 -e signed - speed 0.9 gain -n -3", "a.wav", ""),
        ("sox -t raw -r 22050 -e signed -b 16 -c 1 - -r 16000 a.wav", "", "a.wav"),
        ("sox a.wav b.wav remix -", "a.wav", "b.wav"),
        ("sox a.wav -n stats", "a.wav", ""),
        ("sox --i -D a.wav", "", ""),
        ("espeak-ng -q -b 1 --ipa=1 -v en-us 'so - well'", "", ""),
        ("git log -1 --format=%H", "", ""),
        ("nvidia-smi --query-gpu=name --format=csv", "", ""),
    ],
)
def test_the_files_of_a_known_command_are_told_apart(command, read, written):
    words = shlex.split(command)
    files = file_arguments(words)
    assert [[words[index] for index in found] for found in (files.read, files.written)] == [
        read.split(),
        written.split(),
    ]


@pytest.mark.parametrize(
    "command",
    [
        "ffmpeg -i a.wav -report -f s16le -",
        "ffmpeg -i a.wav -progress a.txt -f s16le -",
        "ffmpeg -i a.wav -af ametadata=print:file=a.txt -f null -",
        "ffmpeg -i a.wav -f tee b.wav|pipe:1",
        "ffmpeg -i a.wav file:b.wav",
        "ffprobe -show_format -o a.txt a.wav",
        "sox a.wav -n spectrogram",
        "sox a.wav b.wav noiseprof -",
        "sox a.wav -n trim 0 1 noiseprof a.txt",
        "sox '|cp a.wav b.wav' -n",
        "espeak -qw a.wav hello",
        "git diff --output=a.txt",
        "git branch new",
        "nvidia-smi -f a.txt",
        "ldconfig",
        "cp a.wav b.wav",
    ],
)
def test_a_command_with_an_unknown_word_is_not_understood(command):
    with pytest.raises(UnknownCommandError):
        file_arguments(shlex.split(command))


@posix_shell
@pytest.mark.parametrize(
    "line", ["sox a.wav -n > a.txt", "ffmpeg -i *.wav -f s16le -", 'cat "$A"', "cat a; rm a", "cat 'a"]
)
def test_a_line_that_the_shell_would_change_is_not_understood(line):
    with pytest.raises(UnknownCommandError):
        pipeline(line)


@needs_programs
@posix_shell
def test_decoders_read_through_pipes():
    write("my clips/a|b.wav", speech(1))
    seen = guarded("""
        clip = "my clips/a|b.wav"
        raw = subprocess.check_output(["sox", clip, "-t", "raw", "-"])
        assert len(raw) == 44100
        assert subprocess.check_output(["ffmpeg", "-i", "a|b.wav", "-f", "s16le", "-"], cwd="my clips") == raw
        line = f"ffmpeg -i '{clip}' -f wav - 2>/dev/null | sox -V0 -t wav - -t raw -"
        assert subprocess.check_output(line, shell=True) == raw
        assert float(os.popen(f"soxi -D '{clip}'").read()) == 1
    """)
    assert not seen.refused


@needs_programs
def test_what_a_program_writes_is_held_back_and_served_back():
    write("clip.wav", speech(1))
    seen = guarded("""
        import wave
        raw = ["-t", "raw", "-r", "22050", "-e", "signed", "-b", "16", "-c", "1", "-"]
        subprocess.run(["sox", *raw, "-r", "16000", "clip.wav"], input=bytes(4000), check=True)
        subprocess.run(["ffmpeg", "-y", "-i", "../clip.wav", "a.wav", "-f", "s16le", "-"], cwd="wavs", check=True)
        assert wave.open("wavs/a.wav").getframerate() == 16000
    """)
    assert withheld(seen) == {("overwrite", "clip.wav"), ("overwrite", "wavs/a.wav")}


@posix_shell
def test_no_other_way_to_start_a_program_gets_past():
    guarded("""
        import posix
        assert os.system("sox -n wavs/a.wav trim 0 1") != 0
        for attempt in (
            lambda: subprocess.run(["cp config.json wavs/which"], shell=True),
            lambda: subprocess.run(["which", "wavs/a.wav"], executable="rm"),
            lambda: os.posix_spawnp("rm", ["rm", "wavs/a.wav"], os.environ),
            lambda: posix.system("rm wavs/a.wav"),
        ):
            try:
                attempt()
            except PermissionError:
                continue
            raise AssertionError
    """)


def test_a_mapped_file_and_a_database_by_its_address_change_nothing():
    guarded("""
        import mmap, sqlite3
        with open("wavs/a.wav", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
            mapped[:1] = b"S"
        assert Path("wavs/a.wav").read_text() == "Sound"
        try:
            sqlite3.connect("file:index.db", uri=True)
        except PermissionError:
            sqlite3.connect("file::memory:", uri=True)
        else:
            raise AssertionError
    """)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has Landlock")
def test_the_kernel_stops_a_library_that_nothing_else_knows():
    seen = guarded("""
        import ctypes, multiprocessing
        if not sys.modules["datacheck_guest.landlock"].is_in_force():
            print("absent")
            sys.exit()
        library = ctypes.CDLL(None)
        assert library.open(b"wavs/a.wav", os.O_WRONLY) == library.unlink(b"config.json") == -1
        assert library.truncate(b"wavs/a.wav", 0) == library.mkdir(b"new", 0o777) == -1
        assert library.system(b"rm -r logs 2>/dev/null") != 0
        assert library.mkdir(os.fsencode(tempfile.gettempdir() + "/own"), 0o777) == 0
        multiprocessing.Lock()
    """)
    if seen.printed() == "absent":
        pytest.skip("this kernel has no Landlock")
