# @package _global_
# Um-AUC's additive model, in closed form.
defaults:
  - override /backbone: the_learners

method:
  _target_: umauc_lightning.research.adapter.learners.AnalystLearner
  learner: additive
