# @package _global_
defaults:
  - override /experiment: lg_cvs

hydra:
  sweeper:
    params: {seed: "0,1,2"}

table:
  name: table6
  title: What the latent graph carries (LG-CVS paper, Table 6)
  compare_with: model.visual=true model.boxes=true model.classes=true
  columns:
    - {label: CVS mAP, set: experiment=lg_cvs}
  rows:
    - {label: Boxes and classes, set: model.visual=false model.boxes=true model.classes=true, published: ["59.7"]}
    - {label: Visual, set: model.visual=true model.boxes=false model.classes=false, published: ["60.8"]}
    - {label: Visual and boxes, set: model.visual=true model.boxes=true model.classes=false, published: [59.4 or 61.1]}
    - {label: Visual and classes, set: model.visual=true model.boxes=false model.classes=true, published: [59.4 or 61.1]}
    - {label: All three, set: model.visual=true model.boxes=true model.classes=true, published: ["63.6"]}
  notes:
    - We could not tell which of 59.4 and 61.1 belongs to which row.
