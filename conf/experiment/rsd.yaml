# @package _global_
defaults:
  - override /data: cholec80

experiment: rsd
run: ${rsd_run}
