"""What a question is, and what it adds to a report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import pandas as pd

from ...studies.arms import Arm
from ...studies.results import Results
from ...studies.study import Study
from ...studies.verdicts import Finding
from ..report.figures import Plot


@dataclass(frozen=True, eq=False)
class Section:
    """A question's part of the report.

    Attributes:
        finding: The answer.
        methods: Its sentences in the methods paragraph.
        tables, figures: By the names of their files.
        rivals: Arms and replays to list beside the model, each with the model's gain over it.
    """

    finding: Finding
    methods: str = ""
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    figures: Mapping[str, Plot] = field(default_factory=dict)
    rivals: Sequence[Results] = ()


@runtime_checkable
class Question(Protocol):
    """Anything with these four members can be one of an audit's ``questions``."""

    @property
    def key(self) -> str:
        """Its name in ``audit.findings``."""

    @property
    def title(self) -> str:
        """The question in words."""

    def arms(self, study: Study) -> Mapping[str, Arm]:
        """The fits that it needs, under names of its own choice."""

    def judge(self, study: Study, results: Mapping[str, Results]) -> Section:
        """Its answer, from the results of its arms under those names."""
