"""Using trained runs: on frames from Python, on recordings, and as ONNX files."""
