# Each callback has a name. What it logs becomes a column of metrics.csv.
learning_rate:
  _target_: lightning.pytorch.callbacks.LearningRateMonitor
  logging_interval: epoch
