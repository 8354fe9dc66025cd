# @package _global_
defaults: [features, _self_]

pipeline: pretrain
rsd:
  frozen_layers: 4  # Conv1 to Conv4
rsd_training:
  optimizer: sgd
  epochs: 250
  lr_factors: {conv5: 0.1, fc1: 0.1}
