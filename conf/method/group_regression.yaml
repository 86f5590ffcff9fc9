# @package _global_
# The regression over groups, in closed form.
defaults:
  - override /backbone: the_learners

method:
  _target_: umauc_lightning.research.adapter.learners.AnalystLearner
  learner: group_regression
  rates: false # true also uses each bag's share of positives
