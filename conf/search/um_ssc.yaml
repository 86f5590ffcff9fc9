method:
  lr: tag(log, interval(1e-5, 1e-2))
  lr_decay: tag(log, interval(1e-5, 1e-1))
  weight_decay: tag(log, interval(1e-5, 1e-1))
