"""The name by which earlier run folders know `LabelledData`."""

from surgsafe.data.labelled_module import LabelledData

EndoscapesData = LabelledData
