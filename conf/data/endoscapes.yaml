_target_: surgsafe.data.endoscapes_module.EndoscapesData
root: ???
size: [224, 399]
seed: ${seed}
workers: null
augmentation:
  _target_: surgsafe.data.augment.Augmentation
  flip: 0.5
  operations: 2
  magnitude: 8
  zoom: 0
