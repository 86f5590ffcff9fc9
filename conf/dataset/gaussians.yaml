# @package _global_
# Two Gaussians of unit variance, drawn by the seed. The best AUC is Phi(distance / sqrt(2)).
defaults:
  - override /backbone: linear

dataset:
  _target_: umauc_lightning.simulation.gaussians.Gaussians
  dimensions: 10
  distance: 2 # between the two means, in standard deviations
  rows: 20000
  test_rows: 20000
epochs: 20
