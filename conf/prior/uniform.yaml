# The bags' shares of positives are drawn from Beta(a, b).
_target_: umauc_lightning.simulation.priors.BetaPriors
a: 1
b: 1
values: null # m priors to use in place of the draw
