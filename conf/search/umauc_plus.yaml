method:
  lr: tag(log, interval(1e-4, 3e-2))
  weight_decay: tag(log, interval(1e-3, 10))
  neighbours: choice(0, 5, 10, 20)
