"""Where advice on sound begins. docs/sound.md gives the reason for each value."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Thresholds:
    """The keys of `[thresholds]` in datacheck.toml."""

    clipped_share: float = 0.0005
    dc_offset: float = 0.01
    edge_silence_seconds: float = 1.0
    pause_seconds: float = 1.5
    loudness_lu: float = 6.0
    snr_db: float = 17.0
    bandwidth_share: float = 0.75
    speech_rate_ratio: float = 1.6
    speaker_ratio: float = 10.0
    rare_symbol_rows: float = 2


RULE_THRESHOLDS = {
    "clipping": ("clipped_share",),
    "dc-offset": ("dc_offset",),
    "long-silence": ("edge_silence_seconds", "pause_seconds"),
    "loudness-outlier": ("loudness_lu",),
    "noisy": ("snr_db",),
    "upsampled": ("bandwidth_share",),
    "speech-rate-outlier": ("speech_rate_ratio",),
    "speaker-imbalance": ("speaker_ratio",),
    "rare-symbol": ("rare_symbol_rows",),
}
