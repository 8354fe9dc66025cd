# @package _global_
defaults:
  - override /experiment: lg_cvs

hydra:
  sweeper:
    params: {seed: "0,1,2"}

table:
  name: figure4
  title: Box jitter, reconstruction bottleneck and GNN depth (LG-CVS paper, Figure 4)
  compare_with: model.jitter=0.125 reconstructor.bottleneck=64 model.layers=2
  pictures: [curves]
  columns:
    - label: CVS mAP
      set: experiment=lg_cvs model.jitter=0.125 reconstructor.bottleneck=64 model.layers=2
  rows:
    - {label: Box jitter 0, set: model.jitter=0, published: [""]}
    - {label: Box jitter 0.0625, set: model.jitter=0.0625, published: [""]}
    - {label: Box jitter 0.125, set: model.jitter=0.125, published: ["63.6"]}
    - {label: Box jitter 0.25, set: model.jitter=0.25, published: [""]}
    - {label: Box jitter 0.5, set: model.jitter=0.5, published: [""]}
    - {label: Bottleneck 16, set: reconstructor.bottleneck=16, published: [""]}
    - {label: Bottleneck 32, set: reconstructor.bottleneck=32, published: [""]}
    - {label: Bottleneck 64, set: reconstructor.bottleneck=64, published: ["63.6"]}
    - {label: Bottleneck 128, set: reconstructor.bottleneck=128, published: [""]}
    - {label: Bottleneck 256, set: reconstructor.bottleneck=256, published: [""]}
    - {label: GNN layers 1, set: model.layers=1, published: [""]}
    - {label: GNN layers 2, set: model.layers=2, published: ["63.6"]}
    - {label: GNN layers 3, set: model.layers=3, published: [""]}
    - {label: GNN layers 4, set: model.layers=4, published: [""]}
  notes:
    - The grids are our assumption. Of the paper's points, we know only the one that it chose.
