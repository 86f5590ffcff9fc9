"""All that the model assumes of tables in general. `benchmarks/priors.py` shows what each is worth."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Priors:
    """A *size* is a standard deviation of the log odds, over the rows.

    Attributes:
        column_size: the typical size of a column's effect.
        curvature: of a number's effect, beside its trend.
        two_values: the size of the effect of a column with two values, beside that of any other.
        embedding: likewise of a text or an image.
        sparsity: the deviation of the logarithms of the columns' sizes. With 0, all columns matter alike.
        mixture: the probability that the groups differ in nothing but their rates.
        sorting: the weight of Um-AUC's direction in natural groups, where their own effects are large.
        echo: the share of the rates' variance beyond which one column is more likely their echo than their cause.
        context: the weight of what a row's columns reveal of its group's own effect.
        score_size: the typical size of a score that explains none of the rates. One that explains all is 3 times that,
            and one of few columns is a little smaller.
        confounding: how strongly the groups' own effects may go with their mean scores, as a correlation.
        unseen: the typical size of each column's effect that groups cannot show.
        broken_down: what is added to that for a column with a breakdown, so that the others need not meet its rates.
        direction_size: the least size of an effect whose direction someone knows.
    """

    column_size: float = 0.6
    curvature: float = 0.7
    two_values: float = 0.5
    embedding: float = 4.0
    sparsity: float = 1.0
    mixture: float = 0.5
    sorting: float = 1.0
    echo: float = 0.75
    context: float = 1.0
    score_size: float = 0.65
    confounding: float = 0.6
    unseen: float = 0.25
    broken_down: float = 0.7
    direction_size: float = 0.25
