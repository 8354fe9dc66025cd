# @package _global_
experiment: deep_cvs
run: ${cvs_run}
stage2_run:
  about: {detector: "${detector_name}"}
  needs: {detector: "${detector_run}"}

model:
  _target_: surgsafe.cvs.deep_cvs.DeepCVS
  encoder: {_need_: detector}
  backbone: ${classifier}
  min_score: ${network.painted_score}
  pretrained: ${network.pretrained}
