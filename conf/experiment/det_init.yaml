# @package _global_
experiment: det_init
run: ${cvs_run}
stage2_run:
  about: {detector: "${detector_name}"}
  needs: {detector: "${detector_run}"}

model:
  _target_: surgsafe.cvs.det_init.DetInit
  encoder: {_need_: detector}
