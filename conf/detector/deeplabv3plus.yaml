# @package _global_
detector_name: deeplabv3plus
detector_labels: masks

detector:
  _target_: surgsafe.detectors.deeplab.DeepLabV3Plus
  backbone: ${unless_null:${backbone},${merge:${other_backbone},{_partial_:true}},${network.backbone}}
  weights: ${network.detector_weights}
  width: ${network.width}

stage1:
  optimizer: adamw
  lr: 1e-4
  weight_decay: 0.01
  clip: null
