# @package _global_
auxiliary: phase
auxiliary_task:
  _target_: surgsafe.rsd.auxiliary.Phase
clips:
  needs_phases: true
