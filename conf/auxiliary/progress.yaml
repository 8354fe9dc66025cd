# @package _global_
auxiliary: progress
auxiliary_task:
  _target_: surgsafe.rsd.auxiliary.Progress
