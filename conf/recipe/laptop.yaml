# @package _global_
# Small ImageNet-pretrained networks that learn in minutes on two cores.
recipe: laptop

network:
  backbone: mobilenetv3_large_100.ra_in1k
  detector_weights: imagenet
  pretrained: true
  width: 96
  hidden: 128
  transformer: {layers: 2, detr_queries: 30, mask_queries: 20, mask_points: 1024}
  rcnn:
    strides: [8, 16, 32]
    hidden: 256
    anchor_scales: [3, 4.5]
    anchor_iou: 0.5
    proposal_iou: 0.5
    proposals: 100
    samples: 96

data:
  augmentation: {operations: 1, magnitude: 4, zoom: 0.3}

batch_size: {stage1: 4, stage2: 8}

stage1:
  optimizer: adamw
  lr: 1e-3
  lr_factors: {backbone: 0.3}
  weight_decay: 0.05
  clip: 10
  epochs: 24
  warmup_steps: 60
  drop_epochs: []
  cosine: true
  validate_every: 3

stage2:
  lr: 3e-4
  lr_factors: {backbone: 0.2}
  weight_decay: 0.05
  epochs: 8
  warmup_steps: 20
  cosine: true

reconstructor:
  size: [32, 48]
  channels: [64, 32, 16]
  bottleneck: 16
  perceptual: null  # its VGG would cost more than the rest of a step
