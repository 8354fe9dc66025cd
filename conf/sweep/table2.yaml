# @package _global_
defaults:
  - override /experiment: deep_cvs

hydra:
  sweeper:
    params: {seed: "0,1,2"}

table:
  name: table2
  title: The classifier of DeepCVS, on DeepLabV3+ (LG-CVS paper, Table 2)
  compare_with: classifier=resnet18
  columns:
    - {label: CVS mAP, set: experiment=deep_cvs detector=deeplabv3plus reconstruction=false}
  rows:
    - {label: Six layers, set: classifier=six_layers, published: ["54.2"]}
    - {label: MobileNetV3, set: classifier=mobilenetv3, published: ["57.5"]}
    - {label: ResNet-18, set: classifier=resnet18, published: ["59.1"]}
    - {label: ResNet-50, set: classifier=resnet50, published: ["58.8"]}
