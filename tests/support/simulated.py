"""A second device that computes on the CPU, and refuses to mix with it as CUDA does."""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE, CPU = torch.device("meta"), torch.device("cpu")
MAY_MIX = {"__getitem__", "__setitem__", "copy_", "expand_as", "view_as", "to"}


def moved(tensor):
    tensor = tensor.detach()
    tensor.is_there = True
    return tensor


def is_there(value):
    return getattr(value, "is_there", False)


def move(module):
    for tensor in (*module.parameters(), *module.buffers()):
        tensor.is_there = True
    return module


class Simulation(TorchFunctionMode):
    """For inference only."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, function.__name__
        leaves = tree_leaves((args, kwargs))
        tensors = [each for each in leaves if isinstance(each, torch.Tensor)]
        there = any(map(is_there, tensors))
        if there and function == torch.Tensor.device.__get__:
            return DEVICE
        may_mix = name == "to" or (name in MAY_MIX and is_there(args[0]))
        if there and (name == "numpy" or (_any_here(tensors) and not may_mix)):
            raise RuntimeError(f"{name} mixes the devices")
        asked = [each for each in leaves if isinstance(each, torch.device)]
        args, kwargs = tree_map_only(torch.device, lambda _: CPU, (args, kwargs))
        result = function(*args, **kwargs)
        if name == "cpu" or asked == [CPU]:
            return result.detach()
        return tree_map_only(torch.Tensor, moved, result) if there or asked else result


def _any_here(tensors):
    return any(each.dim() and not is_there(each) for each in tensors)
