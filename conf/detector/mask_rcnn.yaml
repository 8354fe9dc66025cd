# @package _global_
defaults: [faster_rcnn, _self_]

detector_name: mask_rcnn
detector_labels: masks
detector:
  masks: true
