# @package _global_
defaults: [faster_rcnn, _self_]

detector_name: cascade_rcnn
detector:
  head_ious: [0.5, 0.6, 0.7]
