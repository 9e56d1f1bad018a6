"""CoPark: a learned, reactive parking stack for ROS 2."""

import os

# Otherwise ONNX Runtime reports its use to Microsoft. It reads this as it loads, which PyTorch can cause too.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
