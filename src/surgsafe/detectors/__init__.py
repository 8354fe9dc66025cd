"""Object detectors behind one interface, `surgsafe.detectors.base.Detector`."""
