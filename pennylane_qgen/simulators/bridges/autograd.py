"""The kernels as a differentiable autograd function."""

from collections.abc import Callable
from typing import Any

import numpy as np
from autograd import make_vjp
from autograd.extend import defvjp_argnums, primitive
from autograd.tracer import getval, isbox

from ..statevector.tensor_ops import run_with_tensors
from ..statevector.tiled import TiledRun


def run_with_autograd(run: TiledRun, *tables: Any) -> Any:
    return _kernels(*tables, run=run, keep=any(map(isbox, tables)))


@primitive
def _kernels(*tables: np.ndarray, run: TiledRun, keep: bool) -> np.ndarray:
    return run.forward(*map(np.asarray, tables), keep=keep)


def _make_vjp(argnums: Any, _: Any, tables: Any, options: dict[str, Any]) -> Callable[[Any], Any]:
    run = options["run"]

    def vjp(d_out: Any) -> Any:
        # Boxes here belong to an outer derivative, which has to see through this gradient.
        if isbox(d_out) or any(map(isbox, tables)):
            return make_vjp(lambda *t: run_with_tensors(run, *t), argnums)(*tables)[0](d_out)
        cotangents = run.backward(getval(d_out), with_initial=2 in argnums)
        return [cotangents[argnum] for argnum in argnums]

    return vjp


defvjp_argnums(_kernels, _make_vjp)
