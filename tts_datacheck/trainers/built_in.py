"""The trainers that come with datacheck."""

from tts_datacheck.trainers import (
    applio,
    bert_vits2,
    coqui,
    ddsp_svc,
    f5,
    fullsubnet,
    generic,
    gpt_sovits,
    melotts,
    piper,
    rvc,
    so_vits_svc,
    style_bert_vits2,
    styletts2,
    vits,
    vits2,
    vits_fast,
)

# Of two that fit a set equally loosely, the earlier is taken.
TRAINERS = (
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
    piper.PIPER,
    coqui.COQUI_VITS,
    coqui.COQUI_XTTS,
    f5.F5_TTS,
    applio.APPLIO,
    style_bert_vits2.STYLE_BERT_VITS2,
    ddsp_svc.DDSP_SVC,
    generic.GENERIC,
)
