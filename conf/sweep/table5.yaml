# @package _global_
defaults:
  - override /experiment: lg_cvs

hydra:
  sweeper:
    params: {seed: "0,1,2"}

table:
  name: table5
  title: Each criterion, on Mask R-CNN (LG-CVS paper, Table 5)
  compare_with: experiment=lg_cvs
  columns:
    - {label: DeepCVS, set: experiment=deep_cvs detector=mask_rcnn reconstruction=true}
    - {label: DetInit, set: experiment=det_init detector=mask_rcnn reconstruction=true}
    - {label: LG-CVS, set: experiment=lg_cvs detector=mask_rcnn reconstruction=true}
  rows:
    - {label: "AP, C1 two structures", metric: cvs_ap_c1, published: ["65.9", "57.3", "69.5"]}
    - {label: "AP, C2 hepatocystic triangle", metric: cvs_ap_c2, published: ["52.6", "54.9", "60.7"]}
    - {label: "AP, C3 cystic plate", metric: cvs_ap_c3, published: ["61.8", "69.3", "71.8"]}
    - {label: "AP, mean", metric: cvs_map, published: ["60.2", "60.5", "67.3"]}
    - {label: "Balanced accuracy, C1", metric: cvs_bacc_c1, published: ["74.0", "69.0", "78.6"]}
    - {label: "Balanced accuracy, C2", metric: cvs_bacc_c2, published: ["73.4", "70.2", "81.4"]}
    - {label: "Balanced accuracy, C3", metric: cvs_bacc_c3, published: ["70.7", "74.3", "79.4"]}
    - {label: "Balanced accuracy, mean", metric: cvs_bacc, published: ["72.3", "71.2", "79.8"]}
  notes:
    - >-
      With reconstruction, since the paper's means are Table 3's values with it. Balanced accuracy
      is at a probability of 0.5; the paper states no threshold.
