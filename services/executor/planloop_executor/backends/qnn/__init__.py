"""The qnn backend: an ONNX model, on a Qualcomm NPU or the CPU, in a process of its own."""
