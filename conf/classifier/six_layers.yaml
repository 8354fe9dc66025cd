_target_: surgsafe.cvs.six_layers.SixLayers
_partial_: true
