_target_: hydra_plugins.surgsafe_plugins.sweeper.NeedsFirstSweeper
max_batch_size: null
params: null
