"""Which folders are meant, whether they are preprocessed, and how the user goes on from there."""

import os
from pathlib import Path

from tts_datacheck.core import words
from tts_datacheck.rules import features, lists
from tts_datacheck.trainers import kit
from tts_datacheck.trainers.ddsp_svc import folders, route
from tts_datacheck.trainers.ddsp_svc import settings as keys
from tts_datacheck.trainers.kit import crashes, warns


def setup(context: kit.Context) -> kit.Setup:
    reader = kit.SettingsReader(context, keys.IS_NONE)
    settings, (training, validation) = keys.read_settings(reader), _folders(reader)
    # With only a config, the question is what training will do now.
    is_raw = bool(context.source_format or (context.target and not folders.is_prepared(training)))
    has_features = not is_raw and (folders.is_prepared(training) or not os.path.isdir(training / folders.AUDIO))
    form = folders.ClipFolder(settings=settings, has_features=has_features)
    if not has_features:
        reader.add(crashes(settings.other_width(), route.OTHER_WIDTH), keys.WIDTH)
    if not (is_raw or has_features):
        never_ran = features.missing_step(
            training / settings.features[0], folders.STEP, ", as nothing is preprocessed", True
        )
        reader.add(crashes(never_ran, folders.NO_TABLE if settings.has_mels else route.NO_FEATURE))
    stage = kit.Stage.TRAINING if has_features else kit.Stage.RAW
    return kit.Setup(
        splits=(
            kit.Split(
                name=kit.TRAIN,
                format=form,
                path=context.target if context.source_format else training,
                route=tuple(route.training(context, form)),
                output="data/train",
                config_key=keys.TRAIN_PATH,
                source_format=context.source_format,
            ),
            kit.Split(
                name=kit.VALIDATION,
                format=form,
                path=context.options.val if context.source_format else validation,
                source_format=kit.format_of_split(context, kit.VALIDATION, context.options.val),
                route=tuple(route.validation(form)),
                output="data/val",
                config_key=keys.VALID_PATH,
            ),
        ),
        derive=lambda rows, prober: route.derive(rows, prober, form),
        needs=kit.Needs(
            audio=kit.AudioFormat(settings.rate),
            speakers=kit.Speakers(keys.SPEAKERS, settings.speakers, first=1),
            validation=kit.Validation(least=1, usual=2),
        ),
        launch=_launch(context, form),
        stage=stage,
        resolved=reader.finish(stage=stage),
    )


def _folders(reader: kit.SettingsReader) -> tuple[Path, Path]:
    context = reader.context
    training = keys.named_folder(reader, keys.TRAIN_PATH, "data/train")
    validation = keys.named_folder(reader, keys.VALID_PATH, "data/val")
    given = folders.training_folder(context.target) if context.target and not context.source_format else None
    if given and not (os.path.isdir(training) and os.path.samefile(given, training)):
        other = lists.other_list(keys.TRAIN_PATH, words.shown(training), given, context.config is not None)
        reader.add(warns(other, "The trainer reads the config's."), keys.TRAIN_PATH)
        training, validation = given, given.parent / "val"
    return training, (context.options.val and folders.training_folder(context.options.val)) or validation


def _launch(context: kit.Context, form: folders.ClipFolder) -> kit.Launch:
    named = "{config}" if context.config else keys.TEMPLATE
    train = ("python", form.settings.script, "-c", named)
    steps = () if form.has_features else (f"Before you train, run in the checkout: `python {folders.STEP} -c {named}`",)
    if context.config:
        return kit.Launch(train, reminders=steps)
    written = kit.absolute(context.options.out or kit.DEFAULT_OUT) / "data"
    pointing = (
        f"First of all, set {keys.TRAIN_PATH} in {named} to {(written / 'train').as_posix()}, and {keys.VALID_PATH}"
        f" to {(written / 'val').as_posix()}. If the clips lie in a numbered folder for each speaker, set"
        f" {keys.SPEAKERS} to their number. With --config, `datacheck fix` writes all that for you."
    )
    return kit.Launch(train, reminders=steps, reminders_unless_applied=(pointing,))
