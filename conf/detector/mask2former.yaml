# @package _global_
detector_name: mask2former
detector_labels: masks

detector:
  _target_: surgsafe.detectors.mask2former.Mask2Former
  backbone: ${unless_null:${backbone},${merge:${other_backbone},{_partial_:true}},${network.backbone}}
  weights: ${network.detector_weights}
  width: ${network.width}
  layers: ${network.transformer.layers}
  queries: ${network.transformer.mask_queries}
  points: ${network.transformer.mask_points}
  max_detections: 16

stage1:
  optimizer: adamw
  lr: 1e-4
  lr_factors: {backbone: 0.1}
  weight_decay: 0.05
  clip: 0.01
