"""Makes torch and Lightning on a CPU pass for a machine with GPUs and a process group."""

from __future__ import annotations

import contextlib
import functools
import importlib
import sys
from types import SimpleNamespace
from typing import Any, Callable, ContextManager

from .channel import RefusedError

# These would go on to use a GPU, so they are told the truth. A trainer may be installed too, so paths cannot tell.
_LIBRARIES = {
    "torch", "torchaudio", "torchvision", "torchmetrics", "lightning", "lightning_fabric", "pytorch_lightning",
    "accelerate", "transformers", "diffusers", "deepspeed", "bitsandbytes", "triton", "xformers", "peft",
}  # fmt: skip
_CARD = SimpleNamespace(name="Trial run", total_memory=24 << 30, major=8, minor=6, multi_processor_count=80)
_CUDA_ANSWERS = {
    "current_device": 0,
    "get_device_name": _CARD.name,
    "get_device_properties": _CARD,
    "get_device_capability": (_CARD.major, _CARD.minor),
    "is_bf16_supported": True,
    "mem_get_info": (_CARD.total_memory, _CARD.total_memory),
    **dict.fromkeys(("set_device", "empty_cache", "synchronize", "set_per_process_memory_fraction")),
}
_COLLECTIVES = ("barrier", "all_reduce", "broadcast", "broadcast_object_list", "new_group", "destroy_process_group")
LIGHTNING = ("lightning.pytorch", "pytorch_lightning")
_ON_CPU = {"accelerator": "cpu", "devices": 1, "num_nodes": 1, "precision": 32}
_FOR_GPUS = ("strategy", "gpus", "sync_batchnorm")


def is_library(module_name: str) -> bool:
    return module_name.partition(".")[0] in _LIBRARIES


def _asked_by_library() -> bool:
    return is_library(sys._getframe(2).f_globals.get("__name__", ""))


def _answer(value: object) -> Callable[..., Any]:
    return lambda *arguments, **options: value


def _refuse(what: str) -> Callable[..., Any]:
    def refuse(*arguments: Any, **options: Any) -> None:
        raise RefusedError(what)

    return refuse


def pretend(torch: Any, gpus: int) -> None:
    _pretend_gpus(torch, gpus)
    _stay_on_cpu(torch)
    _pretend_group(torch, gpus)


def _pretend_gpus(torch: Any, gpus: int) -> None:
    torch.cuda.is_available = lambda: not _asked_by_library()
    torch.cuda.device_count = lambda: 0 if _asked_by_library() else gpus
    torch.cuda._lazy_init = _refuse("use a GPU")
    for name, value in _CUDA_ANSWERS.items():
        setattr(torch.cuda, name, _answer(value))


def _cpu(device: Any) -> Any:
    is_device = isinstance(device, str) or type(device).__name__ == "device"
    return "cpu" if type(device) is int or (is_device and str(device).startswith("cuda")) else device


def _with_cpu(options: dict[str, Any]) -> dict[str, Any]:
    return {**options, "device": _cpu(options["device"])} if "device" in options else options


def _stay_on_cpu(torch: Any) -> None:
    def moving(to: Any) -> Any:
        return lambda self, *given, **options: to(self, *map(_cpu, given[:1]), *given[1:], **_with_cpu(options))

    for kind in (torch.Tensor, torch.nn.Module):
        kind.to = moving(kind.to)
        kind.cuda = lambda self, *arguments, **options: self
    torch.Tensor.pin_memory = torch.Tensor.cuda
    load = torch.load
    torch.load = functools.wraps(load)(lambda f, map_location=None, *rest, **options: load(f, "cpu", *rest, **options))


def making_tensors_on_cpu() -> ContextManager[Any]:
    """For `device=` in any function. It holds for one thread, and torch before 1.13 has no means to do it."""
    mode: Any = getattr(sys.modules.get("torch.overrides"), "TorchFunctionMode", None)
    if not hasattr(mode, "__enter__"):
        return contextlib.nullcontext()

    class OnCpu(mode):  # type: ignore[misc]
        def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            return function(*args, **_with_cpu(kwargs or {}))

    return OnCpu()


def _pretend_group(torch: Any, gpus: int) -> None:
    distributed: Any = importlib.import_module("torch.distributed")
    group = SimpleNamespace(exists=False)
    distributed.init_process_group = lambda *arguments, **options: setattr(group, "exists", True)
    distributed.is_initialized = lambda: group.exists and not _asked_by_library()
    distributed.get_rank, distributed.get_world_size = _answer(0), _answer(gpus)
    distributed.TCPStore = type("TCPStore", (), {"__init__": _answer(None)})  # it would listen from native code
    for name in _COLLECTIVES:
        setattr(distributed, name, _answer(None))

    def only_hold(self: Any, module: Any, *arguments: Any, **options: Any) -> None:
        torch.nn.Module.__init__(self)
        self.module = module

    torch.nn.parallel.DistributedDataParallel.__init__ = torch.nn.DataParallel.__init__ = only_hold


def take_over_lightning(finish: Callable[[], None], module: Any) -> None:
    """It asks for its loaders late, and one at a time, so `Trainer.fit` is made to ask for both and stop."""
    build = module.Trainer.__init__

    @functools.wraps(build)  # LightningCLI makes its options from the signature
    def build_on_cpu(trainer: Any, **options: Any) -> None:
        build(trainer, **{**{key: value for key, value in options.items() if key not in _FOR_GPUS}, **_ON_CPU})

    @functools.wraps(module.Trainer.fit)
    def fit(
        trainer: Any,
        model: Any,
        train_dataloaders: Any = None,
        val_dataloaders: Any = None,
        datamodule: Any = None,
        *rest: Any,
        **options: Any,
    ) -> None:
        if hasattr(train_dataloaders, "train_dataloader"):
            datamodule, train_dataloaders = train_dataloaders, None
        if train_dataloaders is None:
            _ask_for_loaders(trainer, model if datamodule is None else datamodule)
        finish()

    module.Trainer.__init__, module.Trainer.fit = build_on_cpu, fit


def _ask_for_loaders(trainer: Any, source: Any) -> None:
    source.trainer = trainer
    source.prepare_data()
    source.setup("fit")
    source.train_dataloader()
    if trainer.limit_val_batches and not is_library(source.val_dataloader.__module__):
        source.val_dataloader()
