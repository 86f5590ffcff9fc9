# Keeps the last epoch.
name: final
_target_: umauc_lightning.training.selection.FinalEpoch
