method:
  lr: tag(log, interval(1e-5, 1e-2))
