# @package _global_
defaults: [deep_cvs, _self_]

experiment: layout_cvs
model:
  sees_image: false
