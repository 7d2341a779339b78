"""One module for each upstream repository. docs/architecture.md says how to add one."""

from tts_datacheck.trainers import (
    bert_vits2,
    fullsubnet,
    generic,
    gpt_sovits,
    melotts,
    rvc,
    so_vits_svc,
    styletts2,
    vits,
    vits2,
    vits_fast,
)
from tts_datacheck.trainers.base import Trainer

TRAINERS: dict[str, Trainer] = {
    trainer.name: trainer
    for trainer in (
        vits.VITS,
        vits2.VITS2,
        vits_fast.VITS_FAST,
        bert_vits2.BERT_VITS2,
        melotts.MELOTTS,
        so_vits_svc.SO_VITS_SVC,
        gpt_sovits.S1,
        gpt_sovits.S2,
        rvc.RVC,
        styletts2.STYLETTS2,
        fullsubnet.FULLSUBNET,
        generic.GENERIC,
    )
}
