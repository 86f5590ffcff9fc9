method:
  lr: tag(log, interval(1e-5, 1e-2))
  epsilon: tag(log, interval(0.5, 12))
  weight: tag(log, interval(0.02, 5))
