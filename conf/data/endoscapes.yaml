# Labelled frames: Endoscapes, the SAGES challenge or your own. The layout is recognised.
_target_: surgsafe.data.frames.module.LabelledData
root: ???
size: ${network.size}
seed: ${seed}
augmentation: ${augmentation}
fold: null  # or one of Endoscapes' low-label folds, such as 12_5/train_0 or 25/train_2
folds: null  # cross-validate over this many folds of videos
test_fold: 0
history: 0  # seconds before each labelled frame that are read too
frame_rate: null  # of the numbers in your own frames' names
workers: null
