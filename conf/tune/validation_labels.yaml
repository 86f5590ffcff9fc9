# @package _global_
# The same trials, chosen among by the true AUC of validation samples, as only an oracle could.
defaults:
  - label_free
  - _self_

tune:
  rule: validation_labels
