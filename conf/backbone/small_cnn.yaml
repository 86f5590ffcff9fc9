# @package _global_
backbone:
  _target_: umauc_lightning.networks.small_cnn.SmallCNN
  channels: 24
  pools: 3
  whiten: true
batch_size: 64 # In short runs it learns more from many small steps.
