defaults:
  - _self_
  - data: endoscapes
  - stage: [detection, cvs, rsd]
  - detector: faster_rcnn
  - classifier: resnet18
  - loss: smooth_l1
  - pipeline: features
  - auxiliary: segmentation
  - experiment: ???
  - recipe: paper
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0
runs: runs  # the folder that holds run folders
force: false  # train again, even if the run is finished
machine:
  _target_: surgsafe.runs.machine.Machine
  accelerator: auto

# Only what `job` refers to has any effect. Each experiment sets `run`.
job:
  _target_: surgsafe.runs.config.Job
  run: ${run}
  runs: ${runs}
  force: ${force}
  machine: ${machine}

hydra:  # run folders hold all results, so Hydra's own folders stay out of the way
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${runs}/.sweep
    subdir: .
