# @package _global_
pipeline: features
rsd_run:
  needs: {teacher: "${teacher_run}"}
rsd:
  start_from: {_need_: teacher}
  frozen_layers: 6  # Conv1 to FC1
