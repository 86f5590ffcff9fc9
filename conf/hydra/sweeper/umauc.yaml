_target_: hydra_plugins.umauc_sweeper.ResumingSweeper
max_batch_size: null
params: null
