# @package _global_
experiment: lg_cvs
run: ${stage2_run}
reconstruction: true

model:
  _target_: surgsafe.cvs.lg_cvs.LGCVS
  encoder: {_need_: detector}
  bottleneck: ${network.width}
  hidden: ${network.hidden}
  layers: 2
  jitter: 0.125
  whole_frame: false
