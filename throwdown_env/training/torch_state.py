"""A torch module and its optimizer as the tensors of a checkpoint."""

import torch

from throwdown_env.support.tensor_file import Tensors


def weights_of(module: torch.nn.Module, without: str | tuple[str, ...] = ()) -> Tensors:
    """A copy, but for those whose names start with `without`."""
    weights = module.state_dict()
    return {name: value.cpu().numpy().copy() for name, value in weights.items() if not name.startswith(without)}


def tensors_of(module: torch.nn.Module, optimizer: torch.optim.Optimizer) -> Tensors:
    tensors = {f"weights.{name}": value for name, value in module.state_dict().items()}
    for index, moments in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer.{index}.{name}": value for name, value in moments.items()}
    return {name: value.cpu().numpy() for name, value in tensors.items()}


def restore(module: torch.nn.Module, optimizer: torch.optim.Optimizer, tensors: Tensors) -> None:
    weights, saved = {}, optimizer.state_dict()
    for key, array in tensors.items():
        group, _, name = key.partition(".")
        if group == "weights":
            weights[name] = torch.tensor(array)
        elif group == "optimizer":
            index, _, name = name.partition(".")
            saved["state"].setdefault(int(index), {})[name] = torch.tensor(array).contiguous()  # for fused Adam
    module.load_state_dict(weights)
    optimizer.load_state_dict(saved)
