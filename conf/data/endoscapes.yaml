_target_: surgsafe.data.endoscapes_module.EndoscapesData
root: ???
size: [224, 399]
seed: ${seed}
fold: null  # or an official one, such as 12_5/train_0 or 25/train_2
workers: null
augmentation:
  _target_: surgsafe.data.augment.Augmentation
  flip: 0.5
  operations: 2
  magnitude: 8
  zoom: 0
