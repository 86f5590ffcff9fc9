_target_: umauc_lightning.simulation.priors.BetaPriors
a: 5
b: 1
values: null # m priors to use in place of the draw
