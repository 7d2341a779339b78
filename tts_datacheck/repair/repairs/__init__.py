"""One file for each repair, and the order in which they run. Each sees the set as the one before left it.

Every scan loads these to say what `fix` would cure, so they import what needs numpy only when they run.
"""

from tts_datacheck.repair.registry import CURED_BY
from tts_datacheck.repair.repairs import (
    buckets,
    cache_folder,
    config,
    convert,
    cut,
    excerpts,
    first_run,
    hold_back,
    languages,
    new_set,
    phonemes,
    relink,
    review,
    rewrite,
    set_aside,
    speakers,
    symbols,
    text_limit,
    trial_faults,
    twin_texts,
    unshift,
    validation,
)

ORDER = (
    rewrite.rewrite,
    speakers.separate_speakers,
    review.apply_review,
    hold_back.hold_back,
    speakers.unify_spellings,
    speakers.keep_chosen_speaker,
    new_set.set_repeats_aside,
    new_set.keep_validation_out,
    languages.correct_languages,
    config.store_flags,
    first_run.start_from_checkpoint,
    config.correct_config,
    buckets.open_limits,
    relink.relink,
    relink.return_to_originals,
    unshift.unshift,
    symbols.replace_symbols,
    speakers.correct_speakers,
    config.correct_config,
    text_limit.lift_text_limit,
    excerpts.cut_excerpts,
    new_set.set_conflicts_aside,
    convert.convert_audio,
    cut.cut_clips,
    review.apply_review_to_pieces,
    twin_texts.correct_twin_texts,
    phonemes.make_phonemes,
    symbols.replace_symbols,
    text_limit.lift_text_limit,
    config.renew_cache,
    set_aside.set_aside,
    trial_faults.set_aside_trial_faults,
    validation.fill_validation,
    text_limit.settle_text_limit,
    first_run.fit_batch_size,
    buckets.rebucket,
    config.fit_config_to_rows,
    cache_folder.settle_cache,
)
DONE = {action: done for item in ORDER for action, done in item.done.items()}

__all__ = ["CURED_BY", "DONE", "ORDER"]
