"""Benchmarks of Intarsia against baseline runtimes. The tests reuse the model, input and baseline helpers."""

import os

# Each library reads its telemetry variable when it is first imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
