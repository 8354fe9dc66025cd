"""What surgsafe costs in time and memory. docs/speed.md describes the method."""

import warnings

warnings.filterwarnings("ignore", message="`torch.jit.script`")  # from torch-geometric
