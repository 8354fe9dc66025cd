# @package _global_
# The networks of `paper`, with short cuts that change the results. docs/speed.md has their cost.
defaults: [paper, _self_]

recipe: fast

network:
  rcnn:
    proposals: 100
    samples: 128
    min_proposal_stride: 8

stage1: {mixed_precision: true}
stage2: {mixed_precision: true}

# Half the sides. The decoder still grows from 2x3, so it needs one block fewer.
reconstructor:
  size: [32, 48]
  channels: [512, 256, 128, 64]
