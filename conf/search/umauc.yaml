# What `tune` searches, in Hydra's choice(), range(), interval() or tag(log, interval()).
# Change one with "search.method.lr='choice(0.1,1)'", or drop it with search.method.lr=null.
method:
  lr: tag(log, interval(0.01, 3))
  gamma: tag(log, interval(0.002, 0.3))
  margin: choice(1, 2, 4, 8)
