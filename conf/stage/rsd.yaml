# @package _global_
# The four kinds of run of the RSD paper. `pipeline` and `auxiliary` say which are needed.
sampling:
  size: [224, 224]
  stride: 1  # seconds between the frames that train

cnn:
  _target_: surgsafe.rsd.alexnet.AlexNet
  weights: imagenet
  channels: [64, 192, 384, 256, 256]
  grid: 6
  width: 4096
  dropout: 0.5
  colour_jitter: 0

encoder_cnn:  # in its place, given a `backbone`
  _target_: surgsafe.rsd.cnn.EncoderNetwork
  backbone: ${other_backbone}
  width: 512
  dropout: 0.5
frame_network: ${unless_null:${backbone},${encoder_cnn},${cnn}}

cnn_lstm:
  _target_: surgsafe.rsd.network.SequenceNetwork
  _partial_: true
  cnn: ${frame_network}
  hidden: 512
  stride: ${sampling.stride}
  units_per_minute: 0.05

clips:
  _target_: surgsafe.data.surgeries.module.ClipData
  batch_size: 384
  stride: ${sampling.stride}
  needs_phases: false

tuples:
  _target_: surgsafe.data.surgeries.module.TupleData
  batch_size: 96
  per_video: 250
  near: 15  # seconds
  far: 120

coherence: {margin: 2, steadiness_weight: 0.5}

coherence_training: &adam
  _target_: surgsafe.tasks.schedule.Schedule
  optimizer: adam
  lr: 1e-5
  weight_decay: 1e-4
  epochs: 25
  lr_factors: {}
  warmup_steps: 0
  cosine: false
  clip: null
  max_batches: null
  validate_every: 1

coherence_run:
  about: {experiment: temporal_coherence, recipe: "${recipe}"}
  needs: {}
  data: ${merge:${data},${tuples}}
  task:
    _target_: surgsafe.tasks.coherence.CoherenceTask
    model: ${frame_network}
    schedule: ${coherence_training}
    margin: ${coherence.margin}
    steadiness_weight: ${coherence.steadiness_weight}

segmentation_training:
  <<: *adam
  epochs: 40
  validate_every: 5  # the epochs of one iteration

segmenting:
  _target_: surgsafe.tasks.segmentation.SegmentationTask
  model:
    _target_: surgsafe.rsd.models.Segmenter
    network: ${cnn_lstm}
    labels: 10
  start_from: {_need_: coherence}
  temporal_model:
    _target_: surgsafe.rsd.sampler.TemporalModel
    theta_0: 0.1
    rho_0: 1
    nu_0: 0.1
  sweeps: 5
  components: 3
  candidates: 3
  schedule: ${segmentation_training}

segmentation_run:
  about: {experiment: temporal_segmentation, recipe: "${recipe}"}
  needs: {coherence: "${coherence_run}"}
  data: ${merge:${data},${clips}}
  task: ${segmenting}

auxiliary_training:
  <<: *adam
  epochs: 40

auxiliary_run:
  about: {experiment: auxiliary, auxiliary: "${auxiliary}", recipe: "${recipe}"}
  needs: {}
  data: ${merge:${data},${clips}}
  task:
    _target_: surgsafe.tasks.auxiliary.AuxiliaryTask
    network: ${cnn_lstm}
    auxiliary: ${auxiliary_task}
    schedule: ${auxiliary_training}

rsd_training:
  <<: *adam
  epochs: 200
  weight_decay: 1e-5

# What an auxiliary task brings: the run whose layers are handed on, and any run that labels it.
teacher_run: ${auxiliary_run}
label_runs: {}

rsd:
  _target_: surgsafe.tasks.rsd.RSDTask
  model:
    _target_: surgsafe.rsd.models.DurationModel
    network: ${cnn_lstm}
  loss: ${rsd_loss}
  auxiliary_weight: 1
  schedule: ${rsd_training}

rsd_run:
  about: {experiment: rsd, auxiliary: "${auxiliary}", pipeline: "${pipeline}", loss: "${loss}", recipe: "${recipe}"}
  needs: {}
  data: ${merge:${data},${clips}}
  task: ${rsd}
