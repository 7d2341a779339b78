"""What a file can be in place of a checkpoint: the reader finds it, and a rule words it."""

from enum import Enum


class Damage(Enum):
    EMPTY = "is empty"
    CUT_OFF = "is cut off"
    WEB_PAGE = "is a web page or a server's error message, and no checkpoint"
    POINTER = "is a Git LFS pointer, and not the checkpoint itself"
    ARCHIVE = "is a zip of other files, and no checkpoint"
    EXPORT = "is an exported ONNX model, and no checkpoint"
    RELABELLED = "is a model that GPT-SoVITS exported for speaking, with its version in place of the first two bytes"
    OTHER = "is damaged, or no checkpoint"
