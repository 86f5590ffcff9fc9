"""All that the model assumes before it sees a table."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Priors:
    """Sizes are standard deviations of the log odds, over the rows."""

    curvature: float = 0.7
    two_values: float = 0.7
    embedding: float = 4.0
    column_size: float = 0.5
    sparsity: float = 1.0
    misfit: float = 0.2
    sorting: float = 0.3
    score_size: float = 1.3
    size_doubt: float = 0.35
    unseen: float = 0.15
    direction_size: float = 0.15
    echo: float = 0.75
    mixture: float = 0.5
    X: dict = None
