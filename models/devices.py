"""Where models run, and the few ways in which a GPU wants other work than a CPU."""

import logging
import os
from functools import cache

import torch
from torch import Tensor

from whyrec.errors import WhyrecError

log = logging.getLogger(__name__)

CPU = torch.device("cpu")
BYTES_A_WORKER = 1 << 30
MOST_HEADROOM = 8


@cache
def choose_device(name: str) -> torch.device:
    """`auto` takes the GPU if it works: a visible one may be full, or too old for this PyTorch."""
    device = torch.device("cuda" if name == "auto" else name)
    if device.type != "cuda":
        return device
    if not (fault := _fault(device)):
        log.info("Using the GPU %s", torch.cuda.get_device_name(device))
        return device
    if name != "auto":
        raise WhyrecError(f"The device is set to {name}, but {fault}.")
    log.info("Using the CPU: %s", fault)
    return CPU


def _fault(device: torch.device) -> str | None:
    if not torch.cuda.is_available() or (device.index or 0) >= torch.cuda.device_count():
        return "PyTorch finds no such GPU" if device.index else "PyTorch finds no GPU"
    try:
        ones = torch.ones(8, 8, device=device)
        (ones @ ones).sum().item()
    except (RuntimeError, AssertionError) as error:  # the second, of a build without CUDA
        return f"PyTorch cannot use the GPU ({str(error).strip().splitlines()[0]})"
    return None


def worker_device(name: str) -> torch.device:
    """For one of a process a core, each of which would hold a CUDA context of its own."""
    if name == "auto" and torch.cuda.is_available() and not _gibibytes_a_worker(0):
        return CPU
    return choose_device(name)


def headroom(device: torch.device) -> int:
    """How many times a CPU's batch to take at once. Such a batch needs less than 1 GiB."""
    is_gpu = device.type == "cuda"
    return min(max(_gibibytes_a_worker(device), 1), MOST_HEADROOM) if is_gpu else 1


def _gibibytes_a_worker(device: torch.device | int) -> int:
    memory: int = torch.cuda.get_device_properties(device).total_memory
    return memory // (BYTES_A_WORKER * (os.cpu_count() or 1))


def fixes_shapes(device: torch.device) -> bool:
    """A shape that depends on the data makes the host wait for a GPU. Padding costs it less."""
    return device.type != "cpu"


def rows_to_compute(is_needed: Tensor) -> Tensor:
    """At least the needed rows. The caller masks any others."""
    if fixes_shapes(is_needed.device):
        return torch.arange(len(is_needed), device=is_needed.device)
    return is_needed.nonzero()[:, 0]


def has_bfloat16(device: torch.device) -> bool:
    """In hardware, bfloat16 multiplies matrices four times as fast; emulated, it is far slower."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def low_precision(device: torch.device, wanted: bool) -> torch.autocast:
    is_on = wanted and has_bfloat16(device)
    if device.type == "cuda":  # a captured step must cast its weights anew at each replay
        return torch.autocast("cuda", torch.bfloat16, is_on, cache_enabled=False)
    return torch.autocast("cpu", torch.bfloat16, is_on)


def product(left: Tensor, right: Tensor) -> Tensor:
    """Of two large matrices, with no gradient. On AMD, numpy's is twice as fast as PyTorch's."""
    if left.device.type != "cpu" or torch.get_num_threads() > 1:  # two pools would compete
        return left @ right
    return torch.from_numpy(left.numpy() @ right.numpy())
