"""DetInit: the plain classifier, started from the detector's backbone (section 4.1)."""

from surgsafe.cvs.classifier import Classifier
from surgsafe.graphs.encoder import LatentGraphEncoder


class DetInit(Classifier):
    def __init__(self, encoder: LatentGraphEncoder) -> None:
        super().__init__(encoder.detector.backbone.requires_grad_(True), pretrained=False)
