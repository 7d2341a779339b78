"""A config to start VITS or VITS2 from, for a set that comes from another trainer. The values are the papers'."""

from typing import Any

from tts_datacheck.trainers import kit


def values(corpus: kit.Corpus) -> dict[str, Any]:
    several = corpus.speakers > 1
    train = {"log_interval": 200, "eval_interval": 1000, "seed": 1234, "epochs": 10000, "batch_size": 16}
    train |= {"segment_size": 8192, "c_mel": 45, "c_kl": 1}
    optimiser = {"learning_rate": 2e-4, "lr_decay": 0.999875, "betas": [0.8, 0.99], "eps": 1e-9, "fp16_run": False}
    text = {"text_cleaners": ["english_cleaners2"], "cleaned_text": corpus.has_phonemes, "add_blank": True}
    acoustics = {"sampling_rate": 22050, "max_wav_value": 32768.0, "filter_length": 1024, "win_length": 1024}
    acoustics |= {"hop_length": 256, "n_mel_channels": 80}
    lists = {"training_files": "train.txt", "validation_files": "val.txt"}
    encoder = {"inter_channels": 192, "hidden_channels": 192, "filter_channels": 768, "n_heads": 2, "n_layers": 6}
    decoder = {
        "resblock": "1",
        "resblock_kernel_sizes": [3, 7, 11],
        "resblock_dilation_sizes": [[1, 3, 5]] * 3,
        "upsample_rates": [8, 8, 2, 2],
        "upsample_kernel_sizes": [16, 16, 4, 4],
        "upsample_initial_channel": 512,
        "use_spectral_norm": False,
    }
    return {
        "train": {**train, **optimiser},
        "data": {
            **lists,
            **text,
            **acoustics,
            "mel_fmin": 0,
            "mel_fmax": None,
            "n_speakers": corpus.speakers * several,
        },
        "model": {**encoder, "kernel_size": 3, "p_dropout": 0.1, **decoder, "gin_channels": 256 * several},
    }
