# @package _global_
# Tiny, with random weights and a few steps. It shows that a config runs, and learns nothing.
recipe: smoke

network:
  backbone: test_resnet
  detector_weights: random
  size: [64, 112]
  pretrained: false
  width: 32
  hidden: 16
  presence: false
  encoder: test_vit
  encoder_size: [64, 112]
  encoder_peaks: true
  encoder_frozen: 0
  painted_score: 0
  transformer: {layers: 1, detr_queries: 16, mask_queries: 16, mask_points: 64}
  rcnn:
    strides: [8, 16, 32]
    hidden: 16
    anchor_scales: [3]
    anchor_iou: 0.7
    proposal_iou: 0.7
    proposals: 16
    samples: 16
    min_score: 0.05
    nms_iou: 0.3

batch_size: {stage1: 8, stage2: 8, encoder: 8, head: 8}
stage1: {epochs: 2, max_batches: 2}
stage2: {epochs: 2, max_batches: 2}
encoder_training: {epochs: 2, max_batches: 2, warmup_steps: 0}
head_training: {epochs: 2, max_batches: 2}

reconstructor:
  size: [16, 24]
  channels: [8, 8]
  perceptual: random

sampling: {size: [64, 64], stride: 4}
cnn: {weights: random, channels: [4, 4, 4, 4, 8], grid: 1, width: 8}
cnn_lstm: {hidden: 8}
tuples: {batch_size: 4, per_video: 2}
coherence_training: {epochs: 1, max_batches: 2}
segmentation_training: {epochs: 3, validate_every: 1, max_batches: 2}
segmenting: {sweeps: 1, candidates: 2}
auxiliary_training: {epochs: 2, max_batches: 2}
rsd_training: {epochs: 2, max_batches: 2}
