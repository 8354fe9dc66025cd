root: ???
size: ${sampling.size}
seed: ${seed}
frame_rate: null  # of folders of frames, if they have no labels to tell it by
