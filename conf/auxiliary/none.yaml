# @package _global_
auxiliary: none
# With nothing to hand on or to learn beside, all three pipelines are this one run.
pipeline: single_task
rsd_run: {needs: null}
rsd: {start_from: null, frozen_layers: 0, auxiliary: null}
rsd_training: {optimizer: adam, epochs: 200, lr_factors: {conv5: 1, fc1: 1}}
