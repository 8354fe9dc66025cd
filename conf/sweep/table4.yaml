# @package _global_
defaults:
  - override /experiment: lg_cvs

hydra:
  sweeper:
    params: {seed: "0,1,2"}

table:
  name: table4
  title: Detectors, and CVS mAP on each (LG-CVS paper, Table 4)
  compare_with: experiment=lg_cvs
  columns:
    - {label: Box mAP, set: experiment=detector, metric: box_map}
    - {label: Mask mAP, set: experiment=detector, metric: mask_map}
    - {label: Dice, set: experiment=detector, metric: dice}
    - {label: Recall@10, set: experiment=detector, metric: graph_recall_10}
    - {label: DeepCVS, set: experiment=deep_cvs}
    - {label: DetInit, set: experiment=det_init}
    - {label: LG-CVS, set: experiment=lg_cvs}
  rows:
    - label: Faster R-CNN
      set: detector=faster_rcnn reconstruction=true
      published: ["29.0", null, null, "51.4", "54.1", "57.6", "63.6"]
    - label: Cascade R-CNN
      set: detector=cascade_rcnn reconstruction=true
      published: ["30.4", null, null, "51.7", "53.2", "57.0", "64.3"]
    - label: Deformable DETR
      set: detector=deformable_detr reconstruction=true
      published: ["34.8", null, null, "52.6", "55.7", "56.7", "63.0"]
    - label: Mask R-CNN
      set: detector=mask_rcnn reconstruction=false
      published: ["30.9", "32.5", "71.5", "51.5", "60.9", "60.5", "67.3"]
    - label: Cascade Mask R-CNN
      set: detector=cascade_mask_rcnn reconstruction=false
      published: ["32.5", "32.8", "72.78", "52.0", "61.5", "60.2", "65.4"]
    - label: Mask2Former
      set: detector=mask2former reconstruction=false
      published: ["34.8", "35.4", "74.95", "53.4", "62.3", "64.3", "65.5"]
    - label: DeepLabV3+
      set: detector=deeplabv3plus reconstruction=false
      published: [null, null, "73.2", null, "60.2", "61.4", null]
  notes:
    - >-
      Box rows have reconstruction and mask rows do not, as the paper's caption says. Its 60.5 and
      67.3 for Mask R-CNN are nevertheless Table 3's values with reconstruction.
    - >-
      DeepCVS on DeepLabV3+ is the same run as Table 2's ResNet-18 (published there as 59.1), and
      DeepCVS on Mask R-CNN the same as Table 3's without reconstruction (60.0).
