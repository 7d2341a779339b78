"""What a file can be in place of a checkpoint: the reader finds it, and a rule words it."""

from enum import Enum


class Damage(Enum):
    EMPTY = "{name} is empty"
    CUT_OFF = "{name} is cut off"
    WEB_PAGE = "{name} is a web page or a server's error message, and no checkpoint"
    POINTER = "{name} is a Git LFS pointer, and not the checkpoint itself"
    ARCHIVE = "{name} is a zip of other files, and no checkpoint"
    EXPORT = "{name} is an exported ONNX model, and no checkpoint"
    RELABELLED = (
        "{name} is a model that GPT-SoVITS exported for speaking, with its version in place of the first two bytes"
    )
    OTHER = "{name} is damaged, or no checkpoint"
