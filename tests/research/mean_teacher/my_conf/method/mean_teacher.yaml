# @package _global_
defaults:
  - override /augment: affine

method:
  _target_: mean_teacher.MeanTeacher
  lr: 1e-3
  weight: 1.0
average: 1
