# @package _global_
# What `umauc fit` trains: it chooses among the other two learners and a network.
defaults:
  - override /backbone: the_learners

method:
  _target_: umauc_lightning.research.adapter.learners.AnalystLearner
  learner: auto
  rates: false # true also uses each bag's share of positives
epochs: 60 # the most for its network
