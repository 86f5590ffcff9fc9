"""The ranker's work up to where learning would start."""

from umauc_lightning.analyst.inputs.arguments import as_sample
from umauc_lightning.analyst.inputs.preparation import Choices, prepare
from umauc_lightning.tables.table import Conventions


def prepared(table, y, groups=None, id_column=None, labels=None, breakdowns=None, directions=None, **choices):
    known = {"labels": labels, "breakdowns": breakdowns, "directions": directions, "weights": None}
    return prepare(as_sample(table, y, False, id_column, Conventions(), groups=groups, **known), Choices(**choices))
