defaults:
  - _self_
  - data: endoscapes
  - stage: [detection, cvs, rsd, modern]
  - detector: faster_rcnn
  - classifier: resnet18
  - loss: smooth_l1
  - pipeline: features
  - auxiliary: segmentation
  - experiment: ???
  - recipe: paper
  - sweep: null
  - launcher: null
  - override hydra/sweeper: needs_first
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0
runs: runs  # the folder that holds run folders
force: false  # train again, even if the run is finished
allow_seen_videos: false  # build on a run that has seen this one's validation or test videos
dry_run: false  # list what is done and what is left
machine:
  _target_: surgsafe.runs.machine.Machine
  accelerator: auto
  devices: 1
  cache_gb: 10  # of detections, which the runs of a sweep share
  compile: false  # torch.compile the reconstruction decoder
wandb:
  _target_: surgsafe.runs.tracking.Tracking
  mode: disabled  # or offline, or online
  project: surgsafe
  entity: null
  frames: false  # also upload a picture of a few frames
  table: ${oc.select:table.name,null}
  cell: ${cell}

# Sweeps set these.
table: null
cell: null
only: null

# Only what `job` refers to has any effect. Each experiment sets `run`.
job:
  _target_: surgsafe.runs.config.Job
  run: ${run}
  runs: ${runs}
  force: ${force}
  allow_seen_videos: ${allow_seen_videos}
  dry_run: ${dry_run}
  only: ${only}
  machine: ${machine}
  tracking: ${wandb}

hydra:  # run folders hold all results, so Hydra's own folders stay out of the way
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${runs}/.sweep
    subdir: .
