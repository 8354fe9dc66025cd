# @package _global_
detector_name: faster_rcnn
detector_labels: boxes

detector:
  _target_: surgsafe.detectors.rcnn.RCNN
  backbone: ${unless_null:${backbone},${merge:${other_backbone},{_partial_:true}},${network.backbone}}
  weights: ${unless_null:${backbone},imagenet,${network.detector_weights}}
  masks: false
  head_ious: [0.5]
  width: ${network.width}
  strides: ${network.rcnn.strides}
  hidden: ${network.rcnn.hidden}
  anchor_scales: ${network.rcnn.anchor_scales}
  anchor_iou: ${network.rcnn.anchor_iou}
  proposal_iou: ${network.rcnn.proposal_iou}
  proposals: ${network.rcnn.proposals}
  samples: ${network.rcnn.samples}
  min_score: ${network.rcnn.min_score}
  nms_iou: ${network.rcnn.nms_iou}
  max_detections: 16
  min_proposal_stride: ${oc.select:network.rcnn.min_proposal_stride,1}

stage1:
  optimizer: ${unless_null:${backbone},adamw,sgd}  # transformers do not train well with SGD
  lr: ${unless_null:${backbone},1e-4,0.01}
  weight_decay: 1e-4
  warmup_steps: 500
  clip: 10
