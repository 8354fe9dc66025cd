# @package _global_
defaults:
  - override /data: cholec80

experiment: temporal_segmentation
run: ${segmentation_run}
