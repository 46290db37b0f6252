"""ONNX model folders and the libraries that run them, for the qnn backend and for `planloop doctor`."""
