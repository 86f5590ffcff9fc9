method:
  lr: tag(log, interval(1e-5, 1e-2))
  weight_decay: tag(log, interval(1e-3, 10))
