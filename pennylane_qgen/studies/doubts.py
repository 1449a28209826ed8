"""What the data leaves open, and so keeps an answer from being given."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from .results import Results
from .targets import Classification
from .verdicts import Finding, doubted

_RELATIVES = (
    "The labels seem to follow each row's nearest rows or its cluster, and no wider pattern. That "
    "may be a fine pattern, or related rows, such as one patient's, from which a model can copy. "
    "Pass groups=, or independent=True if the rows are unrelated."
)
_HIDDEN = (
    "Each row was kept with its closest, which would also hide a fine pattern. Pass groups=, or "
    "independent=True if the rows are unrelated."
)


@dataclass(frozen=True)
class Doubts:
    """Reasons, as sentences, why a score may mislead.

    Attributes:
        of_yes: Why a good score may be false.
        of_no: Why a poor score may be false.
        local_likeness: The correlation that a model may reach by copying labels from relatives.
        may_hide_pattern: Whether the groups would also keep a model from showing a fine pattern.
    """

    of_yes: Sequence[str] = ()
    of_no: Sequence[str] = ()
    local_likeness: float = 0.0
    may_hide_pattern: bool = False

    def __add__(self, other: "Doubts") -> "Doubts":
        likeness = max(self.local_likeness, other.local_likeness)
        hides = self.may_hide_pattern or other.may_hide_pattern
        return Doubts([*self.of_yes, *other.of_yes], [*self.of_no, *other.of_no], likeness, hides)

    def on_learning(self, finding: Finding) -> Finding:
        """The answer to whether a model learns, without a "no" that the groups may have caused."""
        is_hidden = self.may_hide_pattern and finding.answer == "no"
        return doubted(finding, [], [_HIDDEN] if is_hidden else [], claim="no")

    def about(self, models: Iterable[Results]) -> list[str]:
        """Why these models' good scores may be false.

        One that does twice as well as copying could, on Fisher's scale, has found a real pattern.
        """
        if not self.local_likeness:
            return [*self.of_yes]
        twice = 2 * self.local_likeness / (1 + self.local_likeness**2)
        is_real = any(_correlation(each) > twice for each in models if each.done)
        return [*self.of_yes] if is_real else [*self.of_yes, _RELATIVES]

    def applied_to(self, finding: Finding, evidence: Sequence[Results]) -> Finding:
        """`finding`, made "unclear" where it is in doubt, or where failed fits may favour it."""
        # A slight local likeness is common by luck, and not worth a word beside any other answer.
        reasons = self.about(evidence) if finding.answer == "yes" else self.of_yes
        return doubted(doubted(finding, evidence, reasons), [], self.of_no, claim="no")


def _correlation(results: Results) -> float:
    """Of the predictions with the labels, as far as the default score tells."""
    tested, target = results.scores.pooled, results.scores.target
    chance = target.chance_on_noise
    # A perfect score is infinite on Fisher's scale, which so few rows can't show.
    gain = np.clip((tested.score - chance) / (1 - chance), 0, 1 - 1 / len(tested.labels))
    return float(gain if isinstance(target, Classification) else np.sqrt(gain))
