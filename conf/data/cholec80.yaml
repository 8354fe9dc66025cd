root: ???
size: ${sampling.size}
seed: ${seed}
frame_rate: null  # of folders of frames, if they have no labels to tell it by
folds: null  # cross-validate over this many folds of videos
test_fold: 0
