# @package _global_
# Stops once the bag-order AUC of held-out rows no longer rises.
defaults:
  - override /selection: held_out

callbacks:
  early_stopping:
    _target_: lightning.pytorch.callbacks.EarlyStopping
    monitor: held_out_bag_order_auc
    mode: max
    patience: 10
