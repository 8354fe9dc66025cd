# @package _global_
# As published. Detectors and methods take their sizes from `network`.
recipe: paper

network:
  backbone: resnet50.a1_in1k
  detector_weights: coco
  size: [224, 399]
  pretrained: true
  width: 256
  hidden: 512
  presence: false
  encoder: eva02_large_patch14_448.mim_m38m_ft_in22k_in1k
  encoder_size: [448, 448]
  encoder_peaks: false
  encoder_frozen: 0
  painted_score: 0
  transformer: {layers: 6, detr_queries: 300, mask_queries: 100, mask_points: 12544}
  rcnn:
    strides: [4, 8, 16, 32]
    hidden: 1024
    anchor_scales: [8]
    anchor_iou: 0.7
    proposal_iou: 0.7
    proposals: 1000
    samples: 512
    min_score: 0.05
    nms_iou: 0.3
