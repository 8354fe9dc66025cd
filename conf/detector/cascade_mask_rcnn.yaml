# @package _global_
defaults: [cascade_rcnn, _self_]

detector_name: cascade_mask_rcnn
detector_labels: masks
detector:
  masks: true
