# @package _global_
method:
  _target_: umauc_lightning.methods.dllp.DLLP
  lr: 1e-3
batch_size: 512 # two whole bags of 256
