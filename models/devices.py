"""Where models run, and the few ways in which a GPU wants other work than a CPU."""

import os

import torch
from torch import Tensor

from whyrec.errors import WhyrecError

BYTES_A_WORKER = 1 << 30


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise WhyrecError(f"The device is set to {name}, but PyTorch finds no such GPU.")
    return device


def worker_device(name: str) -> torch.device:
    """For one of a process a core, each of which would hold a CUDA context of its own."""
    device = choose_device(name)
    if name == "auto" and device.type == "cuda":
        memory = torch.cuda.get_device_properties(device).total_memory
        return device if memory >= BYTES_A_WORKER * (os.cpu_count() or 1) else torch.device("cpu")
    return device


def fixes_shapes(device: torch.device) -> bool:
    """A shape that depends on the data makes the host wait for a GPU. Padding costs it less."""
    return device.type != "cpu"


def rows_to_compute(is_needed: Tensor) -> Tensor:
    """At least the needed rows. The caller masks any others."""
    if fixes_shapes(is_needed.device):
        return torch.arange(len(is_needed), device=is_needed.device)
    return is_needed.nonzero()[:, 0]


def low_precision(device: torch.device, wanted: bool) -> torch.autocast:
    """In hardware, bfloat16 multiplies matrices four times as fast; emulated, it is far slower."""
    if device.type == "cuda":  # a captured step must cast its weights anew at each replay
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.autocast("cuda", torch.bfloat16, wanted and is_native, cache_enabled=False)
    is_native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast("cpu", torch.bfloat16, wanted and is_native)
