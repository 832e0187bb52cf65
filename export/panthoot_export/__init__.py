"""From a run folder to one self-describing ONNX file."""
