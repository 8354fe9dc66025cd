_target_: surgsafe.backbone.Backbone
_partial_: true
name: resnet50.a1_in1k
