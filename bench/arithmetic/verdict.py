"""The tolerance: how far from the float64 truth a correct float32 program may land."""

from __future__ import annotations

import math
from dataclasses import dataclass

from .problem import Outcome, Problem
from .reference import Reference, norm

# A deep net's gradient errs mostly where rounding flips a ReLU or the winner of a pooling window.
# Flips grow in number with the rounding, and their effect with its square root, so this admits
# convolutions that round 16 times as coarsely as PyTorch's. Winograd's need about 10.
MULTIPLE = 4
FLOAT32_ROUNDING = 2.0**-24
LOG_ROUNDING = 5e-6  # the log has six digits


@dataclass
class Comparison:
    """Distances from the truth, as shares of its L2 norm."""

    name: str
    error: float
    pytorch_error: float
    floor: float  # an error that any float32 program can meet, even where PyTorch was lucky

    @property
    def share_of_tolerance(self) -> float:
        share = self.error / (MULTIPLE * max(self.pytorch_error, self.floor))
        return math.inf if math.isnan(share) else share

    @property
    def passed(self) -> bool:
        return self.share_of_tolerance <= 1


def compare_losses(reference: Reference, ours: Outcome) -> Comparison:
    truth = reference.truth.losses
    size = math.hypot(*truth)
    errors = (math.dist(run, truth) / size for run in (ours.losses, reference.float32_losses))
    return Comparison("loss", next(errors), next(errors), LOG_ROUNDING)


def compare_change(key: str, problem: Problem, reference: Reference, ours: Outcome) -> Comparison:
    """A bias before batch normalisation has no gradient, but weight decay gives it a change."""
    first, truth = problem.weights[key], reference.truth.changes[key]
    size = norm(truth)
    storage = FLOAT32_ROUNDING * max(norm(first), size) / size
    # One flip among n values moves the gradients before them by about 1 / sqrt(n). Statistics
    # come from the forward pass, where a flip changes next to nothing.
    one_flip = problem.narrowest_switch[key] ** -0.5 if first.requires_grad else 0
    error = norm(ours.changes[key] - truth) / size
    return Comparison(key, error, reference.float32_errors[key] / size, max(storage, one_flip))
