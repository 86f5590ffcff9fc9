method:
  lr: tag(log, interval(1e-6, 1e-2))
