"""The trainers that a set can be made for, by a conversion or from recordings."""

from tts_datacheck.api.sets import TRAINER_TITLES
from tts_datacheck.trainers import find_trainers

TARGET_TITLES = {name: title for name, title in TRAINER_TITLES.items() if find_trainers(name)[0].is_target}
