# Needs the tensorboard extra.
_target_: lightning.pytorch.loggers.TensorBoardLogger
save_dir: null # by default, the run's folder
name: tensorboard
version: ""
default_hp_metric: false
