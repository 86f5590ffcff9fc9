name: held_out
_target_: umauc_lightning.training.selection.HeldOut
share: 0.1
tolerance: 1.5
patience: 5
