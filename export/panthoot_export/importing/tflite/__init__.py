"""From TFLite to ONNX, for the operators that sound classifiers use."""
