method:
  lr: tag(log, interval(1e-4, 3e-2))
  neighbours: choice(0, 5, 10)
  sharpening: interval(1.0, 4.0)
