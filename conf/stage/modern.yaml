# @package _global_
# Beyond the papers: other backbones, and heads that learn on cached features.
backbone: null  # any timm network, as the encoder, or under an R-CNN or RSD
backbone_weights: ${if:${network.pretrained},pretrained,random}  # or a file of your own
other_backbone:
  _target_: surgsafe.encoder.Encoder
  name: ${backbone}
  weights: ${backbone_weights}
  frozen: 0  # the share of its layers that do not learn

# experiment=encoder. These are PercEVA-CVS's settings, but for the decay and the averaging.
fine_tune: true  # or train a linear probe
encoder:
  _target_: surgsafe.encoder.Encoder
  name: ${unless_null:${backbone},${backbone},${network.encoder}}
  weights: ${backbone_weights}
  frozen: ${if:${fine_tune},${network.encoder_frozen},1}
  recompute: true
encoder_training: &adamw
  _target_: surgsafe.tasks.schedule.Schedule
  optimizer: adamw
  lr: 1.2e-4
  lr_factors: {backbone: 0.1}
  layer_decay: 0.9
  averaged_epochs: 1
  weight_decay: 0.05
  clip: 1
  epochs: 16
  warmup_steps: 400
  cosine: true
  max_batches: null
  validate_every: 1
  mixed_precision: true
batch_size:
  encoder: 16
  head: 32

head_training:
  <<: *adamw
  lr: 1e-3
  lr_factors: {}
  layer_decay: 1
  averaged_epochs: 0
  epochs: 30
  warmup_steps: 0
  mixed_precision: false
windows:
  _target_: surgsafe.data.frames.windows.WindowData
  labels: cvs
  batch_size: ${batch_size.head}
  augmentation: null
head_task:
  _target_: surgsafe.tasks.cached.CachedCVSTask
  soft_labels: ${soft_labels}
  balanced: ${balanced}
  schedule: ${head_training}

temporal: false  # train a causal head on top of any CVS experiment
temporal_head:
  _target_: surgsafe.cvs.temporal.TemporalCVS
  method: {_need_: method}
  history: 14
  hidden: 128
  dropout: 0.3
temporal_run:
  about: "${merge:${method_run.about},{head:temporal}}"
  needs: {method: "${method_run}"}
  data: "${merge:${data},${windows},{history:${temporal_head.history}}}"
  task: "${merge:${head_task},{model:${temporal_head}}}"

method_run: ${stage2_run}
cvs_run: ${if:${temporal},${temporal_run},${method_run}}
