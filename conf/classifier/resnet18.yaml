_target_: surgsafe.backbone.Backbone
_partial_: true
name: resnet18.a1_in1k
