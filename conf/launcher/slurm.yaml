# @package _global_
defaults:
  - override /hydra/launcher: submitit_slurm

hydra:
  launcher:
    name: surgsafe
    gpus_per_node: ${machine.devices}
    cpus_per_task: 10
    mem_gb: 32
    timeout_min: 720
    max_num_timeout: 20  # a job that runs out of time is queued again, and resumes
    additional_parameters: {requeue: true}  # likewise after pre-emption
