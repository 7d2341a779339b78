"""DDSP-SVC's versions. 5.0 is its newest release, 6.0 the branch master, and 6.1 a branch of that name.

5.0 has no RectifiedFlow. 6.1 has nothing else, trains on clips of exactly `data.duration`, and is not stopped by stale
features.
"""

from tts_datacheck.trainers import kit

REFLOW = "RectifiedFlow"


def _shown(context: kit.Context) -> str | None:
    """By the checkout's files, or else by a config that only a later version can have."""
    root = context.root
    if (root / "train_reflow.py").is_file():
        branch = kit.stated_in(root / ".git/HEAD", r"^ref: refs/heads/(\d\.\d+)$")
        return "6.0" if (root / "train.py").is_file() else branch or kit.checked_out(root) or "6.1"
    if (root / "ddsp/vocoder.py").is_file() or (root / "train_diff.py").is_file():
        is_earlier = (root / "configs/combsub.yaml").is_file() and not (root / "configs/diffusion-fast.yaml").is_file()
        return kit.checked_out(root) or "4.0" if is_earlier else "5.0"
    if context.given("model.type") == REFLOW:
        return "6.0" if context.given("model.n_aux_layers") is None else "6.1"
    return None


RELEASES = kit.Releases(("6.0", "6.1", "5.0"), _shown)
