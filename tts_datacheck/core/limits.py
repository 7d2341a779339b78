"""Sizes past which input is refused. Each is far above real data; docs/formats.md lists those that users can meet."""

KIB = 1024
MIB = 1024 * KIB

LIST_BYTES = 4096 * MIB
WORKBOOK_BYTES = 512 * MIB  # once it is unpacked
LINE_CHARACTERS = 1_000_000
CONFIG_BYTES = 4 * MIB
# The forgiving parsers are far slower than json.
SLOW_CONFIG_BYTES = 256 * KIB
CONFIG_DEPTH = 40
CONFIG_VALUES = 200_000
CONFIG_NUMBER = 2**31
LOG_BYTES = 64 * MIB
LOG_LINES = 500_000  # the last ones are read
SOURCE_BYTES = 2 * MIB
EVALUATOR_STEPS = 1_000_000
STORED_BYTES = 512 * MIB
FOLDER_DEPTH = 100
WAV_CHUNKS = 100_000
SAMPLE_RATE = 768_000
CHANNELS = 64
RECORDING_HOURS = 48  # for `prepare`, which decodes all of it to disk
PACKED_CLIP_BYTES = 1024 * MIB  # in a compressed shard, from which it is read whole
PICKLE_BYTES = 32 * MIB
ARRAY_DIMENSIONS = 8
ARRAY_BYTES = 512 * MIB
LARGEST_SAMPLE = 1e12  # squares of anything larger overflow single precision, so it counts as infinite
LENGTH_SLACK_SECONDS = 0.2  # a compressed file's header may count padding that its decoder drops, or the reverse
LOUDEST_FLOAT = 16  # a float file that peaks higher is on the 16-bit scale
STATED_SLACK_SECONDS = 0.1  # a duration in a list may be rounded
SHORTEST_TO_JUDGE = 0.7  # seconds. In less, a voice passes for noise or hum
