"""Recording the calls of torch."""

from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from .graph import Node, Recording, leaves, name_of, nodes_in

# What these tell is part of a trace's key.
_ABOUT_SHAPES = {
    *("shape", "size", "ndim", "dim", "numel", "__len__", "dtype", "is_complex", "result_type"),
    *("is_floating_point", "device", "is_cpu", "is_cuda", "requires_grad", "grad_fn", "__hash__"),
}
_IN_PLACE = {
    *("__setitem__", "__set__", "__iadd__", "__isub__", "__imul__", "__itruediv__", "__idiv__"),
    *("__ifloordiv__", "__ipow__", "__imod__", "__iand__", "__ior__", "__ixor__"),
    *("__ilshift__", "__irshift__"),
}
_PLAIN = {"__getitem__", "unbind", "add", "mul"}
_DRAWS = ("rand", "normal", "bernoulli", "multinomial", "poisson", "uniform", "dropout")


def _generator_state() -> bytes:
    with torch._C.DisableTorchFunction():  # An outer recording must not take this for the user's.
        return torch.get_rng_state().numpy().tobytes()


def _modes() -> tuple:
    level = torch._C._functorch.maybe_current_level()
    return torch.is_grad_enabled(), torch._C._is_any_autocast_enabled(), level


class TensorRecording(TorchFunctionMode):
    def __init__(self, recorder: Recording) -> None:
        super().__init__()
        self.recorder, self.modes = recorder, _modes()

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name, recorder = kwargs or {}, name_of(function), self.recorder
        # Refusing the call that ends a no_grad block would leave gradients off for good.
        if recorder.is_paused or name in _ABOUT_SHAPES or name == "_set_grad_enabled":
            return function(*args, **kwargs)
        if _modes() != self.modes:
            recorder.refuse("it uses no_grad, autocast, torch.func or a torch.autograd.Function")
        node = Node(None, function, recorder.lift(tuple(args)), recorder.lift(kwargs))
        if any(isinstance(each, torch.Generator) for each in (*args, *kwargs.values())):
            recorder.refuse("it draws random numbers")
        out = kwargs.get("out")
        is_in_place = name in _IN_PLACE or name[-1] == "_" != name[0] or kwargs.get("inplace")
        if writes := is_in_place or out is not None:
            self._check_target(args[0] if out is None and args else out)
            recorder.graph.mutates = True
        state = None if name in _PLAIN else _generator_state()
        result = node.example = function(*args, **kwargs)
        parts = list(result) if isinstance(result, tuple | list) else [result]
        # A draw is no constant. Reading a GPU's generator is slow, so there the name decides.
        has_drawn = state is not None and state != _generator_state()
        node.is_opaque = has_drawn or name.startswith(_DRAWS)
        if writes or all(isinstance(part, torch.Tensor) for part in parts):
            is_unchanged = not writes and name in ("to", "as_tensor") and result is args[0]
            return result if is_unchanged else recorder.add(node)
        sources = list(nodes_in((node.args, node.kwargs)))
        if sources and (recorder.graph.mutates or not all(each.is_constant for each in sources)):
            recorder.spoil(f"it reads the value of a tensor with {name}, as a branch does")
        return result

    def _check_target(self, target: Any) -> None:
        for tensor in leaves(target):
            base = tensor if getattr(tensor, "_base", None) is None else tensor._base
            if getattr(self.recorder.lift(base), "function", None) is None:
                self.recorder.refuse("it writes into a tensor that it did not make")
