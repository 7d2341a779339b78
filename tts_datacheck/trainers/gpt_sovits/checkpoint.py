"""GPT-SoVITS: each stage resumes from its own folder, or else loads the pretrained model that the config names."""

from dataclasses import replace

from tts_datacheck.trainers import kit
from tts_datacheck.trainers.checkpoints import expect, find
from tts_datacheck.trainers.shared import generators

_S1_PRETRAINED = kit.CheckpointLoader(weights=("weight",), reactions=kit.STRICT, objects=kit.Objects.LOADED)
_S1_RESUMED = replace(_S1_PRETRAINED, weights=("state_dict",))
_S2_PRETRAINED = replace(_S1_PRETRAINED, reactions=kit.NOT_STRICT, on_no_file=generators.NO_PRETRAINED)
_S2_RESUMED = replace(
    generators.RESUMES,
    with_optimizer={**generators.OPTIMIZER_FIRST, **dict.fromkeys(kit.PARTS, generators.BACK_TO_PRETRAINED)},
    on_error=generators.BACK_TO_PRETRAINED,
    objects=kit.Objects.LOADED,
)
_DECODERS: dict[tuple[int, ...], str] = {(16, 16, 8, 2, 2): "v1, v2 and v2Pro", (20, 16, 8, 2, 2): "v2ProPlus"}
_PRO = ("v2Pro", "v2ProPlus")


def s1(context: kit.Context, setup: kit.Setup) -> kit.CheckpointPlan:
    key = "model.phoneme_vocab_size"
    expects = (
        expect.model("model.ar_", "model.h.", what="the first stage (GPT)"),
        expect.symbols("model.ar_text_embedding.word_embeddings.weight", expect.number(context, key), f"{key} is"),
        expect.width(context, "model.ar_audio_embedding.word_embeddings.weight", 0, "model.vocab_size"),
        expect.width(context, "model.ar_text_embedding.word_embeddings.weight", 1, "model.embedding_dim"),
    )
    earlier = find.newest(context.resolve(context.given("output_dir")), "ckpt/epoch=*-step=*.ckpt")
    path = find.named(context) or context.resolve(context.given("pretrained_s1"))
    return kit.CheckpointPlan(
        kit.Start(earlier, _S1_RESUMED, expects) if earlier else None,
        kit.Start(path, _S1_PRETRAINED, expects) if path else None,
    )


def s2(context: kit.Context, setup: kit.Setup) -> kit.CheckpointPlan:
    version = context.given("model.version")
    expects = _s2_expects(context, version)
    folder = context.resolve(context.given("data.exp_dir"))
    earlier = generators.resumed(iter([folder / f"logs_s2_{version}"] if folder else []), _S2_RESUMED, expects)
    path = find.named(context) or context.resolve(context.given("train.pretrained_s2G"))
    partner = None if find.named(context) or version in ("v3", "v4") else context.given("train.pretrained_s2D")
    partners = tuple(filter(None, [context.resolve(partner)]))
    return kit.CheckpointPlan(earlier, kit.Start(path, _S2_PRETRAINED, expects, partners) if path else None)


def _s2_expects(context: kit.Context, version: object) -> tuple[kit.Expectation, ...]:
    if version not in ("v1", "v2", "v3", "v4", *_PRO):
        return tuple(generators.generator(context, hops=_DECODERS))
    setting, is_late = f"model.version is {version}", version in ("v3", "v4")
    common = (
        expect.symbols("enc_p.text_embedding.weight", 322 if version == "v1" else 732, f"{setting}, which has"),
        expect.part("cfm.", is_late, "flow-matching decoder (v3 and v4)", setting),
    )
    if is_late:
        return (expect.model("enc_p.", "cfm."), *common)
    return (
        *common,
        expect.part("sv_emb.", version in _PRO, "voice embedding (v2Pro and v2ProPlus)", setting),
        *generators.generator(context, hops=_DECODERS),
    )
