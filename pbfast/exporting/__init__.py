"""The detector and classifiers as ONNX files."""
