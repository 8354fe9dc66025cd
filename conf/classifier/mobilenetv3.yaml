_target_: surgsafe.backbone.Backbone
_partial_: true
name: mobilenetv3_large_100.ra_in1k
