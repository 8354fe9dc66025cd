"""One thin LightningModule for each kind of training."""
