# Holds whole bags out, and keeps the latest epoch that predicts their proportions not clearly worse than the best.
name: held_out_bags
_target_: umauc_lightning.training.selection.HeldOutBags
share: 0.1 # of the bags, and at least two
tolerance: 1.5 # standard errors behind the best that count as clearly worse
patience: 5 # epochs in a row that are clearly worse, before it stops
