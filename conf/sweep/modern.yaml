# @package _global_
defaults:
  - override /experiment: encoder

hydra:
  sweeper:
    params: {seed: "0,1,2"}

table:
  name: modern
  title: Beyond the papers, one means at a time
  compare_with: previous
  columns:
    - {label: CVS mAP}
    - {label: Brier score, metric: cvs_brier}
  rows:
    - {label: ResNet50, set: experiment=resnet50, published: [51.7 ± 0.9, ""]}
    - {label: LG-CVS, set: experiment=lg_cvs, published: [63.6 ± 0.8, ""]}
    - {label: Frozen encoder, set: experiment=encoder fine_tune=false soft_labels=false, published: ["", ""]}
    - {label: + fine-tuning, set: experiment=encoder soft_labels=false encoder_training.layer_decay=1 encoder_training.averaged_epochs=0, published: ["", ""]}
    - {label: + layer-wise decay, set: experiment=encoder soft_labels=false encoder_training.averaged_epochs=0, published: ["", ""]}
    - {label: + weight averaging, set: experiment=encoder soft_labels=false, published: ["", ""]}
    - {label: + soft labels, set: experiment=encoder, published: ["67.7", ""]}
    - {label: + temporal head, set: experiment=encoder temporal=true, published: ["69.4", ""]}
    - {label: + ensemble of seeds, set: experiment=encoder temporal=true, ensemble: true, published: ["", ""]}
  notes:
    - Unless `backbone` is set, the encoder is EVA-02 L with recipe=paper and fast, and DINOv2-S with laptop.
    - >-
      67.7 and 69.4 are PercEVA-CVS's single runs of EVA-02 L, without and with its own temporal head, which is
      not ours. SwinCVS published 67.45. A lower Brier score is better.
