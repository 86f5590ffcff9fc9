# @package _global_
defaults:
  - um_ssc
  - _self_

method:
  _target_: umauc_lightning.methods.um_ssc.UmSSCStar
