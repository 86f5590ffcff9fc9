# Holds rows out, and keeps the latest epoch that orders their bags not clearly worse than the best.
name: held_out
_target_: umauc_lightning.training.selection.HeldOut
share: 0.1 # of the samples; small bags are held out whole
tolerance: 1.5 # standard errors below the best that count as clearly worse
patience: 5 # epochs in a row that overfit and are worse, before it stops
