"""Exports Keras and PyTorch models to ONNX. The frameworks are imported only once such a model is given."""
