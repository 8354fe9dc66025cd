"""Reading, checking, augmenting and generating data sets."""
