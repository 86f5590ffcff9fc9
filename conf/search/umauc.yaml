method:
  lr: tag(log, interval(0.01, 3))
  gamma: tag(log, interval(0.002, 0.3))
  margin: choice(1, 2, 4, 8)
