"""A study: some data, its splits and its score, on which any model can be tried."""

from dataclasses import dataclass, replace
from typing import Any, Self

from .._checks import check_choice, check_count
from .arms import MODEL, Arm
from .building import Builder
from .data import Data
from .designs import Design
from .fits import check_model_takes
from .inputs import KINDS, kind_of
from .naming import name_of
from .planning import plan
from .results import Results
from .scoring import Scorer, Scorings
from .targets import Target
from .verdicts import Finding, doubted


@dataclass(frozen=True, eq=False)
class Study:
    """What a question plans its fits from.

    Attributes:
        model, name: The model that the study is about.
        kind: Of the inputs: ``"table"``, ``"sequences"``, ``"images"``, ``"states"``, ``"kernel"``
            or ``"other"``.
    """

    model: Builder
    name: str
    data: Data
    kind: str
    design: Design
    scorer: Scorer
    seed: int

    @classmethod
    def of(
        cls,
        model: Any,
        data: Any,
        *,
        name: str | None = None,
        target: str | None = None,
        kind: str | None = None,
        groups: Any = None,
        test: Any = None,
        cv: Any = None,
        n_train: int | None = None,
        repeats: int | None = None,
        scoring: Scorings = None,
        seed: int = 0,
        independent: bool = False,
    ) -> Self:
        """From the arguments of `audit`, which are all checked before any fit."""
        seed, builder = check_count("seed", seed, 0), Builder.of(model)
        target = target or ("regression" if builder.is_regressor else "classification")
        source = Data.of(data, groups, target, test)
        scorer = Scorer.of(source.target, scoring)
        check_choice("kind", kind := kind or kind_of(source, builder), KINDS)
        check_model_takes(builder, source)
        source, design = plan(source, kind, seed, n_train, cv, repeats, independent)
        name = name_of(builder.example()) if name is None else str(name)
        return cls(builder, name, source, kind, design, scorer, seed)

    @property
    def target(self) -> Target:
        return self.data.target

    def arm(self, **changes: Any) -> Arm:
        """The model on the study's splits, with any fields of `Arm` changed."""
        arm = Arm(self.name, self.model, self.data, self.scorer, self.design.trials, role=MODEL)
        return replace(arm, **changes)

    def rival(self, name: str, model: Any, role: str, **changes: Any) -> Arm:
        """Another model on the same splits, with the same seeds."""
        builder = model if isinstance(model, Builder) else Builder.of(model)
        return self.arm(name=name, model=builder, role=role, **changes)

    def doubted(self, finding: Finding, *evidence: Results) -> Finding:
        """`finding`, made "unclear" if the data or these fits leave it in doubt."""
        of_fits = [reason for each in evidence for reason in each.doubts_about_fits()]
        return doubted(self.design.doubts.applied_to(finding, evidence), [], of_fits)
