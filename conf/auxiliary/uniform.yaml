# @package _global_
auxiliary: uniform
auxiliary_task:
  _target_: surgsafe.rsd.auxiliary.Uniform
  segments: 10
