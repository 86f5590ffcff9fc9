# Name the table with dataset.file. Each seed holds out another quarter of it for testing.
_target_: umauc_lightning.experiments.tables.from_file
label: null # the column of true outcomes
positive: null # the outcome that counts as positive
group: null # the column, or columns, whose natural groups are the bags; without it, bags are simulated
exclude: null # this and the rest are as for `umauc fit`
include: null
categorical: null
numeric: null
text: null
text_model: null
