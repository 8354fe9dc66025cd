# @package _global_
loss: corridor
rsd_loss:
  _target_: surgsafe.rsd.losses.Corridor
  detach_weight: false
