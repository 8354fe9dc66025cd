# @package _global_
loss: smooth_l1
rsd_loss:
  _target_: surgsafe.rsd.losses.SmoothL1
