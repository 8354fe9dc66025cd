# @package _global_
detector_name: deformable_detr
detector_labels: boxes

detector:
  _target_: surgsafe.detectors.deformable_detr.DeformableDETR
  backbone: ${unless_null:${backbone},${merge:${other_backbone},{_partial_:true}},${network.backbone}}
  weights: ${network.detector_weights}
  width: ${network.width}
  layers: ${network.transformer.layers}
  queries: ${network.transformer.detr_queries}
  dropout: 0.1
  max_detections: 16

stage1:
  optimizer: adamw
  lr: 2e-4
  lr_factors: {backbone: 0.1}
  weight_decay: 1e-4
  clip: 0.1
