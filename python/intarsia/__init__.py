"""Runs trained neural networks (.onnx, .tflite).

model = intarsia.load("model.onnx")
outputs = model.run({"x": x})
"""

from intarsia._core import Arena, ImportedBuffer, __version__, get_pass_names, instruction_set
from intarsia.description import Quantization, RunReport, TensorInfo
from intarsia.device import Device, devices
from intarsia.error import Error
from intarsia.future import Future
from intarsia.model import Model
from intarsia.runtime import Runtime, load
from intarsia.strategies import MemBin, MemBlock, MemoryStrategy
from intarsia.working_memory import FileBuffer, WorkingMemory

__all__ = [
    "Arena",
    "Device",
    "Error",
    "FileBuffer",
    "Future",
    "ImportedBuffer",
    "MemBin",
    "MemBlock",
    "MemoryStrategy",
    "Model",
    "Quantization",
    "RunReport",
    "Runtime",
    "TensorInfo",
    "WorkingMemory",
    "__version__",
    "devices",
    "get_pass_names",
    "instruction_set",
    "load",
]
