_target_: surgsafe.data.endoscapes_module.EndoscapesData
root: ???
size: ${network.size}
seed: ${seed}
augmentation: ${augmentation}
fold: null  # or an official one, such as 12_5/train_0 or 25/train_2
workers: null
