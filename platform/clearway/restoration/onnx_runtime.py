"""Opens ONNX Runtime, and names what marks an ONNX file as Clearway's own."""

import os
from typing import Any

import torch

INPUT, OUTPUT, NETWORK_KEY = "image", "restored", "network"
FATAL = 4  # Its errors are raised as well as logged.

# ONNX Runtime reports home unless this is set before it loads, which is why it is imported late.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def open_session(model: bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), FATAL
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
