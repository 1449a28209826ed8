"""New starting weights for a module that somebody else wrote."""

import inspect
import warnings
from collections.abc import Iterator

import torch
from torch.nn.parameter import is_lazy

from .copying import copy_module
from .model import Model
from .tensors import as_reals, fill

# From this many single numbers on, a layer's are taken as one tensor, which has a spread.
_FEWEST_POOLED = 4
# Two independent draws of fewer numbers than this can lie close together by luck.
_FEWEST_COMPARED = 12
_RUNNING_STATISTICS = ("running_mean", "running_var", "num_batches_tracked")


def redraw(module: torch.nn.Module) -> None:
    """Redraw every trainable weight from torch's global generator, and leave the frozen ones.

    A layer's own ``reset_parameters`` decides where there is one. Any other tensor is drawn from a
    normal distribution with its present mean and spread.
    """
    frozen = [(p, p.detach().clone()) for p in module.parameters() if not p.requires_grad]
    layers = list(dict.fromkeys(_trainable_layers(module)))
    for layer in layers:
        _draw_normal([p for p in layer.parameters(False) if p.requires_grad and not is_lazy(p)])
    for layer in layers:
        if isinstance(layer, Model):
            layer.reset_parameters(int(torch.randint(2**62, ())))
            continue
        # torch's attention layers keep theirs private.
        for name in ("reset_parameters", "_reset_parameters"):
            if callable(getattr(type(layer), name, None)) and takes_no_argument(
                getattr(layer, name)
            ):
                getattr(layer, name)()
    for parameter, value in frozen:
        fill(parameter, value)


def draw_from_builds(
    module: torch.nn.Module, built: torch.nn.Module, again: torch.nn.Module
) -> None:
    """Give `module` the trainable weights of `built`, and start its running statistics anew.

    `again` is another build by the same function. Weights that it repeats are drawn by `redraw`,
    and so are those that `built` lacks because its architecture came out differently.
    """
    spare = copy_module(torch.nn.ModuleList([module]), {})[0]
    redraw(spare)
    drawn, others = (
        {name: p for name, p in each.named_parameters() if not is_lazy(p)}
        for each in (built, again)
    )
    is_same_architecture, repeated = drawn.keys() == others.keys(), []
    for name, parameter in module.named_parameters():
        if not parameter.requires_grad or is_lazy(parameter):
            continue
        value = spare.get_parameter(name)
        if name in drawn and drawn[name].shape == parameter.shape:
            rivals = [others[name]] if is_same_architecture else others.values()
            if any(_may_be_trained(drawn[name], each) for each in rivals):
                repeated.append(name)
            else:
                value = drawn[name]
        fill(parameter, value)
    for name, buffer in module.named_buffers():
        if name.rpartition(".")[2] in _RUNNING_STATISTICS and not is_lazy(buffer):
            fill(buffer, spare.get_buffer(name))
    if repeated:
        warnings.warn(
            f"the function gives about the same {', '.join(repeated)} for every seed, so they "
            "may have been trained, and are redrawn. To keep them, pass warm_start=True.",
            stacklevel=3,
        )


def _may_be_trained(drawn: torch.Tensor, again: torch.Tensor) -> bool:
    """Whether two draws of a tensor agree far more than chance allows, with no plain pattern."""
    if drawn.shape != again.shape or drawn.dtype != again.dtype:
        return False
    first, second = (torch.tensor(as_reals(each)).flatten().double() for each in (drawn, again))
    if len(first) > 1 and len(first.unique()) <= min(2, len(first) - 1):
        return False
    if len(first) < _FEWEST_COMPARED:
        return torch.equal(first, second) and len(first) > 1
    return bool((first - second).std() < 0.2 * first.std())


def takes_no_argument(function: object) -> bool:
    try:
        inspect.signature(function).bind()  # type: ignore[arg-type]
    except TypeError:
        return False
    return True


def _trainable_layers(module: torch.nn.Module) -> Iterator[torch.nn.Module]:
    """Inner layers first, as they were built. A frozen part keeps its running statistics too."""
    flags = [parameter.requires_grad for parameter in module.parameters()]
    if any(flags) or not flags:
        for child in module.children():
            yield from _trainable_layers(child)
        yield module


@torch.no_grad()
def _draw_normal(parameters: list[torch.nn.Parameter]) -> None:
    numbers = [p.flatten() for p in parameters if p.numel() == 1]
    pool = torch.cat(numbers) if len(numbers) >= _FEWEST_POOLED else None
    for parameter in parameters:
        sample = pool if pool is not None and parameter.numel() == 1 else parameter
        # One number has no spread, and may be a scale that must keep its sign.
        spread = sample.std() if sample.numel() > 1 else sample.abs().sum() / 4
        parameter.copy_(sample.mean() + spread * torch.randn_like(parameter))
