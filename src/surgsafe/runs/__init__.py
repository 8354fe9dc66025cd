"""Run folders: naming, training, resuming and reading them."""
