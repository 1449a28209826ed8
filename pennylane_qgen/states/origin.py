"""How a batch of states can be prepared by a short circuit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Origin:
    """The name of a template that prepares each state, with the arguments to give it.

    It is plain data, so that it is saved with the states. ``PrepareStates`` makes the template.

    Args:
        template: The name of a state preparation in ``qg.templates``.
        parameters: The template's parameters, one row for each state.
        options: Its keyword options, which the states share.
    """

    template: str
    parameters: np.ndarray
    options: dict[str, Any]

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(self, parameters=self.parameters[rows])

    @staticmethod
    def concatenate(origins: Sequence["Origin | None"]) -> "Origin | None":
        """The origin of several batches together, if one template prepares them all."""
        known = [each for each in origins if each]
        kinds = [(each.template, each.options) for each in known]
        if not known or kinds != [kinds[0]] * len(origins):
            return None
        return replace(known[0], parameters=np.concatenate([each.parameters for each in known]))
