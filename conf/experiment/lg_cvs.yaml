# @package _global_
experiment: lg_cvs
run: ${cvs_run}
stage2_run:
  about: {detector: "${detector_name}"}
  needs: {detector: "${detector_run}"}
reconstruction: ${equal:${detector_labels},boxes}

model:
  _target_: surgsafe.cvs.lg_cvs.LGCVS
  encoder: {_need_: detector}
  bottleneck: ${network.width}
  hidden: ${network.hidden}
  layers: 2
  jitter: 0.125
  visual: true
  boxes: true
  classes: true
  whole_frame: false
  presence: ${network.presence}
