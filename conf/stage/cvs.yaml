# @package _global_
# Stage 2: a CVS method, which an experiment supplies as `model`.
stage2:
  _target_: surgsafe.tasks.schedule.Schedule
  optimizer: adamw
  lr: 1e-5
  weight_decay: 0.01
  clip: 10
  epochs: 20
  lr_factors: {semantics: 10, reconstruction: 10}
  warmup_steps: 0
  drop_epochs: []
  cosine: false
  max_batches: null
  validate_every: 1
  mixed_precision: false

batch_size:
  stage2: 32

soft_labels: false  # learn the share of the three votes
balanced: true  # weigh positives by their rarity

reconstruction: false
reconstructor:
  _target_: surgsafe.cvs.reconstruction.Reconstruction
  _partial_: true
  weight: 0.1
  bottleneck: 64
  size: [64, 96]
  channels: [1024, 512, 256, 128, 64]
  perceptual: imagenet

detector_run: ${stage1_run}  # or the folder of a finished `experiment=detector` run

stage2_run:
  about: {experiment: "${experiment}", detector: null, recipe: "${recipe}"}
  needs: {}
  data: "${merge:${data},{labels:cvs,batch_size:${batch_size.stage2}}}"
  task:
    _target_: surgsafe.tasks.cvs.CVSTask
    model: ${model}
    reconstruction: ${if:${reconstruction},${reconstructor},null}
    soft_labels: ${soft_labels}
    balanced: ${balanced}
    schedule: ${stage2}
