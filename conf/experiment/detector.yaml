# @package _global_
experiment: detector
run: ${stage1_run}
