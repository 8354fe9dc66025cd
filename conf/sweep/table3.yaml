# @package _global_
defaults:
  - override /experiment: lg_cvs

hydra:
  sweeper:
    params: {seed: "0,1,2"}

table:
  name: table3
  title: CVS mAP by method and labels (LG-CVS paper, Table 3)
  compare_with: experiment=lg_cvs
  columns:
    - {label: No reconstruction, set: reconstruction=false}
    - {label: With reconstruction, set: reconstruction=true}
  rows:
    - {label: ResNet50, set: experiment=resnet50 detector=faster_rcnn, published: [51.7 ± 0.9, 52.2 ± 0.3]}
    - {label: "Boxes: LayoutCVS", set: experiment=layout_cvs detector=faster_rcnn, published: [48.4 ± 0.4, 49.6 ± 0.8]}
    - {label: "Boxes: DeepCVS", set: experiment=deep_cvs detector=faster_rcnn, published: [51.2 ± 0.7, 54.1 ± 1.3]}
    - {label: "Boxes: DetInit", set: experiment=det_init detector=faster_rcnn, published: [57.1 ± 1.3, 57.6 ± 1.2]}
    - {label: "Boxes: LG-CVS", set: experiment=lg_cvs detector=faster_rcnn, published: [60.7 ± 1.6, 63.6 ± 0.8]}
    - {label: "Masks: LayoutCVS", set: experiment=layout_cvs detector=mask_rcnn, published: [56.9 ± 0.6, 56.1 ± 0.7]}
    - {label: "Masks: DeepCVS", set: experiment=deep_cvs detector=mask_rcnn, published: [60.0 ± 1.3, 60.2 ± 1.6]}
    - {label: "Masks: DetInit", set: experiment=det_init detector=mask_rcnn, published: [62.8 ± 1.1, 60.5 ± 1.4]}
    - {label: "Masks: LG-CVS", set: experiment=lg_cvs detector=mask_rcnn, published: [67.7 ± 2.1, 67.3 ± 1.4]}
  notes:
    - >-
      On the public masks, the data set's report is quoted as giving LayoutCVS 57.1, DeepCVS 56.0,
      DetInit 58.5 and LG-CVS 63.2. We have not checked these at the source.
