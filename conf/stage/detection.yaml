# @package _global_
# Stage 1: a detector and the graph head. Each detector brings its own optimiser.
stage1:
  _target_: surgsafe.tasks.schedule.Schedule
  epochs: 20
  lr_factors: {}
  warmup_steps: 0
  drop_epochs: [8, 16]
  cosine: false
  max_batches: null
  validate_every: 1
  mixed_precision: false

batch_size:
  stage1: 8

augmentation:  # of both stages
  _target_: surgsafe.data.frames.augment.Augmentation
  flip: 0.5
  operations: 2
  magnitude: 8
  zoom: 0

graph:
  _target_: surgsafe.graphs.head.GraphHead
  _partial_: true
  hidden: ${network.hidden}
  edges_per_node: 4
  layers: 2
  propose_edges: true

graph_loss:
  _target_: surgsafe.graphs.loss.GraphLoss
  presence_weight: 0.4
  relation_weight: 0.25
  sampled_pairs: 32

stage1_run:
  about: {experiment: detector, detector: "${detector_name}", recipe: "${recipe}"}
  needs: {}
  data: "${merge:${data},{labels:${detector_labels},batch_size:${batch_size.stage1}}}"
  task:
    _target_: surgsafe.tasks.detection.DetectionTask
    model:
      _target_: surgsafe.graphs.encoder.LatentGraphEncoder
      detector: ${detector}
      graph_head: ${graph}
    graph_loss: ${graph_loss}
    schedule: ${stage1}
