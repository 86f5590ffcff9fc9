# Name the table with dataset.file.
_target_: umauc_lightning.research.adapter.tables.from_file
label: null # the column of true outcomes
positive: null # the outcome that counts as positive
group: null # the column, or columns, whose natural groups are the bags; without it, bags are simulated
split_seed: null # chooses the quarter that is for testing; by default, the run's seed does
# The rest are the flags of `umauc fit`.
exclude: null # columns to leave out
include: null # columns to use although the checks object
categorical: null # columns to read as categories
numeric: null # columns to read as numbers
text: null # columns of free text
text_model: null # a sentence-transformers model for them
missing: null # codes that mean a missing value
decimal: null # the decimal mark
dates: null # the order of day, month and year, such as dmy
sheet: null # of a workbook
encoding: null # of a text file
