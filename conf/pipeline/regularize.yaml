# @package _global_
pipeline: regularize
rsd_run:
  needs: ${label_runs}
rsd:
  auxiliary: ${auxiliary_task}
