# @package _global_
defaults:
  - override /augment: affine

method:
  _target_: umauc_lightning.methods.counts.Counts
  lr: 3e-3
  weight_decay: 0.05
  neighbours: 5
  sharpening: 2
epochs: 20
average: 1
