# @package _global_
experiment: resnet50
run: ${cvs_run}

model:
  _target_: surgsafe.cvs.classifier.Classifier
  backbone:
    _target_: surgsafe.backbone.Backbone
    name: ${network.backbone}
  pretrained: ${network.pretrained}
