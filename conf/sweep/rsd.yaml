# @package _global_
defaults:
  - override /experiment: rsd

hydra:
  sweeper:
    params: {seed: "0,1,2,3"}

table:
  name: rsd
  title: MAE in minutes by auxiliary task, pipeline and loss (RSD paper, Tables 1 and 2)
  compare_with: auxiliary=none
  pictures: [corridor, segments]
  columns:
    - {label: Features, set: experiment=rsd pipeline=features loss=smooth_l1, metric: mae_min}
    - {label: Pretraining, set: experiment=rsd pipeline=pretrain loss=smooth_l1, metric: mae_min}
    - {label: Regularisation, set: experiment=rsd pipeline=regularize loss=smooth_l1, metric: mae_min}
    - {label: "Features, corridor", set: experiment=rsd pipeline=features loss=corridor, metric: mae_min}
    - {label: "Regularisation, corridor", set: experiment=rsd pipeline=regularize loss=corridor, metric: mae_min}
  rows:
    - {label: Segmentation, set: auxiliary=segmentation, published: ["9.0", "9.3", "9.2", "9.1", "8.7"]}
    - {label: No auxiliary task, set: auxiliary=none, published: ["9.7", "9.7", "9.7", "9.1", "9.1"]}
    - {label: Uniform, set: auxiliary=uniform, published: ["9.4", "9.4", "9.4", "9.3", "9.4"]}
    - {label: Progress, set: auxiliary=progress, published: ["9.0", "9.5", "9.6", "9.1", "9.2"]}
    - {label: Phase (supervised), set: auxiliary=phase, published: ["8.9", "8.9", "9.1", "9.0", "8.9"]}
    - label: "Clock only: median"
      set: auxiliary=none
      metric: clock_median_mae_min
      published: ["", null, null, null, null]
    - label: "Clock only: longer cases"
      set: auxiliary=none
      metric: clock_longer_mae_min
      published: ["", null, null, null, null]
  notes:
    - Without an auxiliary task the pipelines are one run. The clock-only rows use no model.
    - The paper does not say which videos it tested on, and that moves MAE by more than its methods differ.
