# Name the table with dataset.file.
_target_: umauc_lightning.research.tables.from_file
label: null # the column of true outcomes
positive: null # the outcome that counts as positive
group: null # the column, or columns, whose natural groups are the bags; without it, bags are simulated
split_seed: null # chooses the quarter that is for testing; by default, the run's seed does
exclude: null # this and the rest are as for `umauc fit`
include: null
categorical: null
numeric: null
text: null
text_model: null
missing: null
decimal: null
dates: null
sheet: null
encoding: null
