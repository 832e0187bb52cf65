"""Whether an exported graph scores as the trained model does."""

from typing import NamedTuple, Self

import numpy as np

from panthoot_edge.common.arrays import Floats
from panthoot_edge.common.errors import PanthootError
from panthoot_edge.detect.card import Precision

FLOAT32_LARGEST = 1e-4
SVM_NEARLY_ALL = 5e-3
"""For 99 % of windows. onnxruntime sums in float32, and between many classes a near tie can then tip a vote."""
INT8_MEAN, INT8_NEARLY_ALL = 0.02, 0.15
"""Limits on each window's largest difference: on their mean, and on 99 % of them."""


class Differences(NamedTuple):
    """Of each window's largest difference between two sets of scores."""

    windows: int
    mean: float
    nearly_all: float
    """99 % are at most this."""
    largest: float

    @classmethod
    def between(cls, one: Floats, other: Floats) -> Self:
        errors = np.abs(one - other).max(axis=1)
        return cls(len(errors), float(errors.mean()), float(np.quantile(errors, 0.99)), float(errors.max()))

    @property
    def figures(self) -> dict[str, float]:
        """For a model's card."""
        return {"windows": self.windows, "mean_difference": self.mean, "largest_difference": self.largest}


def compare(trained: Floats, exported: Floats, precision: Precision, *, is_svm: bool = False) -> dict[str, float]:
    """The differences in probability on the same windows. Raises if they are too large."""
    found = Differences.between(trained, exported)
    windows, mean, nearly_all, largest = found
    if precision == "int8":
        agrees, remedy = mean <= INT8_MEAN and nearly_all <= INT8_NEARLY_ALL, "try --precision float32"
    else:
        agrees, remedy = nearly_all <= SVM_NEARLY_ALL if is_svm else largest <= FLOAT32_LARGEST, "train it again"
    if not agrees:
        raise PanthootError(
            f"the {precision} graph disagrees with the trained model on {windows} validation windows "
            f"(by {mean:.2g} on average and {largest:.2g} at most), so nothing was written; {remedy}"
        )
    return found.figures
