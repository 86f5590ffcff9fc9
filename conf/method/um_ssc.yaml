# @package _global_
method:
  _target_: umauc_lightning.methods.um_ssc.UmSSC
  lr: 1e-5
  lr_decay: 1e-4
  weight_decay: 2e-4
batch_size: 512
