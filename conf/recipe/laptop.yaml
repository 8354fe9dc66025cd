# @package _global_
# Small ImageNet-pretrained networks that learn in minutes on two cores.
recipe: laptop

network:
  backbone: mobilenetv3_large_100.ra_in1k
  detector_weights: imagenet
  size: [224, 399]
  pretrained: true
  width: 96
  hidden: 128
  presence: true
  encoder: vit_small_patch14_dinov2.lvd142m
  encoder_size: [224, 392]
  encoder_peaks: true
  encoder_frozen: 0.5
  painted_score: 0.3
  transformer: {layers: 2, detr_queries: 30, mask_queries: 20, mask_points: 1024}
  rcnn:
    strides: [8, 16, 32]
    hidden: 256
    anchor_scales: [3, 4.5]
    anchor_iou: 0.5
    proposal_iou: 0.5
    proposals: 100
    samples: 96
    min_score: 0.02
    nms_iou: 0.45

augmentation: {operations: 2, magnitude: 5, zoom: 0.5}

batch_size: {stage1: 4, stage2: 8, encoder: 8}

stage1:
  optimizer: adamw
  lr: 1e-3
  lr_factors:
    backbone: ${unless_null:${backbone},0.03,1}
  weight_decay: 0.05
  clip: 10
  epochs: 44
  warmup_steps: 60
  drop_epochs: []
  cosine: true
  validate_every: 4

stage2:
  lr: 3e-4
  lr_factors: {backbone: 0.3, graph: 0.3, semantics: 1, presence: 300}
  epochs: 6
  warmup_steps: 20
  cosine: true

encoder: {recompute: false}
encoder_training:
  lr: 1.25e-3
  lr_factors: {backbone: 0.04}
  layer_decay: 0.85
  averaged_epochs: 2
  epochs: 12
  warmup_steps: 30
  validate_every: 4

reconstructor:
  size: [32, 48]
  channels: [64, 32, 16]
  bottleneck: 16
  perceptual: null  # its VGG would cost more than the rest of a step

# RSD: a small network from random weights, trained on every tenth second.
sampling: {size: "${unless_null:${backbone},[128,128],[64,64]}", stride: 10}
cnn: {weights: random, channels: [16, 32, 48, 48, 32], grid: 1, width: 64, dropout: 0, colour_jitter: 0.4}
cnn_lstm: {hidden: 64}
tuples: {batch_size: 32, per_video: 100}
coherence_training: {lr: 1e-3, epochs: 6, cosine: true, validate_every: 2, lr_factors: &gently {backbone: 0.02}}
segmentation_training: {lr: 1e-3, epochs: 16, validate_every: 2, clip: 1, lr_factors: *gently}
auxiliary_training: {lr: 1e-3, epochs: 16, clip: 1, validate_every: 4, lr_factors: *gently}
rsd_training:
  optimizer: adamw
  lr: 2e-3
  lr_factors: *gently
  weight_decay: 0.05
  epochs: 60
  warmup_steps: 100
  cosine: true
  clip: 1
  validate_every: 4
