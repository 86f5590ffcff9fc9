# @package _global_
# Chooses each method's settings by the bag-order AUC of held-out rows, and then runs them on the sweep's seeds.
# Trials are ordinary runs, in output_dir/trials, and never see the test set. The spaces are in conf/search/.
tune:
  rule: label_free
  trials: 20 # for each method; a higher number only adds trials
  seeds: [100] # a trial runs on each of these, and is judged by its mean
  held_out: 0.2 # the share of the rows that a trial does not train on

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: 0,1,2
