"""What more the analyst could bring, the most useful first."""

from collections.abc import Sequence
from dataclasses import dataclass

from umauc_lightning.analyst.diagnostics.verdict import Verdict
from umauc_lightning.analyst.inputs.knowledge import Knowledge
from umauc_lightning.analyst.report.drivers import Driver


@dataclass(frozen=True)
class Advice:
    """``kind`` is ``rates``, ``breakdown`` or ``labels``."""

    kind: str
    text: str


def advise(verdict: Verdict, knowledge: Knowledge, drivers: Sequence[Driver]) -> list[Advice]:
    advice = []
    if knowledge.rates is None:
        text = "The groups' rates, and not only their order. They give probabilities, and let a row's group count."
        advice.append(Advice("rates", text))
    covered = {breakdown.column for breakdown in knowledge.breakdowns}
    if column := next((driver.column for driver in drivers if driver.column not in covered), None):
        text = f"Published rates by {column!r}. They would show whether its effect holds for individuals."
        advice.append(Advice("breakdown", text))
    if verdict.test == "labels":
        labels = Advice("labels", "More true outcomes. They improve the model, and narrow the interval of its AUC.")
    else:
        text = "True outcomes for a hundred random rows or more. Nothing else shows how well individuals are ranked."
        labels = Advice("labels", text)
    is_established = verdict.verdict == "signal" and verdict.test != "rows"
    return [*advice, labels] if is_established else [labels, *advice]
