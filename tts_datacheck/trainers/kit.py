"""What a trainer's module is written with. docs/extending.md has an example.

A trainer imports the words of a route by name (`crashes`, `drops`, `only`, `Crash`, `Step`), and takes the rest as
`kit.Name`. The rules are in `tts_datacheck.rules`, and steps that trainers have in common in `shared/`.
"""

from tts_datacheck.config.read import MISSING, Config, read_if_valid
from tts_datacheck.core.columns import ON_DISK, READS_AS_WAV, TEXT_AS_READ, USED
from tts_datacheck.core.decoding import BOM, Decoded
from tts_datacheck.core.errors import DatacheckError
from tts_datacheck.core.options import setting_text
from tts_datacheck.core.results import TRAIN, VALIDATION, Batching, Check, Crash, Edit, Gate, Origin, Version, worded
from tts_datacheck.formats.base import Contents, Context, Format, Loaded, Naming, absent
from tts_datacheck.formats.clips import SpeakerFolders
from tts_datacheck.formats.corpus import Finder
from tts_datacheck.formats.delimited import NO_FILE, FileList, needs_locale, needs_utf8, write_list
from tts_datacheck.formats.filelist import Lines
from tts_datacheck.formats.layout import AUDIO_NAME, Layout
from tts_datacheck.formats.paths import FreeNames, folder_at, locate, unused_name
from tts_datacheck.formats.plain import commonest_rate, format_of_split
from tts_datacheck.measure.runner import Prober
from tts_datacheck.route.samplers import Buckets, ceil_div, fills_batch, only_first_batch, outgrows_batch, plain_batches
from tts_datacheck.route.walk import (
    AT_FIRST_EPOCH_END,
    AT_FIRST_ROW,
    AT_FIRST_STEP,
    AT_START,
    AT_THE_BATCH,
    AT_THE_ROW,
    Computed,
    Step,
    Walk,
    as_whole,
    crashes,
    damages,
    drops,
    halt,
    may_crash,
    notes,
    only,
    stops,
    unchecked,
    walk,
    warns,
)
from tts_datacheck.rules.features import dimension, rank
from tts_datacheck.trainers.base import (
    SINGING,
    Amount,
    AudioFormat,
    CacheFolder,
    Caches,
    Corpus,
    Detect,
    Feature,
    Fit,
    Foreseen,
    Launch,
    Lengths,
    MadeFrom,
    Needs,
    OneLanguage,
    Product,
    References,
    ResolvedSettings,
    Sampler,
    Setup,
    Speakers,
    Split,
    Stage,
    Trainer,
    Validation,
    Voices,
    as_flags,
    config_beside,
    fit_by_share,
    may_drop,
    mostly,
)
from tts_datacheck.trainers.checkpoints.base import (
    NEW_SPEAKERS,
    NOT_STRICT,
    PARTS,
    RESETS,
    SIZES,
    STRICT,
    TAKES_WHAT_FITS,
    CheckpointLoader,
    CheckpointPlan,
    Expectation,
    Misfit,
    MisfitKind,
    Objects,
    Reaction,
    Weights,
    expectation,
)
from tts_datacheck.trainers.releases import Releases, checked_out, in_git, stated_in
from tts_datacheck.trainers.settings import SettingsReader, may_refuse, setting
from tts_datacheck.trainers.shared.acoustics import NOT_JSON, Acoustics, read_acoustics, resampled
from tts_datacheck.trainers.shared.buckets import bucket_steps, read_sampler
from tts_datacheck.trainers.shared.raw import (
    NOT_PREPROCESSED,
    configured_rate,
    plain_derive,
    raw_folder,
    raw_list,
    raw_setup,
    with_made_config,
)
from tts_datacheck.trainers.shared.texts import (
    ESPEAK_VOICES,
    MISALIGNED,
    NO_SUCH_SPEAKER,
    NOT_A_NUMBER,
    OUTSIDE_EMBEDDING,
    TEXT_LIMIT,
    UNKNOWN_SYMBOL,
    Symbols,
    TextLimits,
    as_symbols,
    length_of,
    read_symbols,
    read_text_limits,
    stock_symbols,
    with_blanks,
    with_speaker_ids,
)
