"""ONNX's Backend API, for its test runner and for code written against it. It needs the `onnx` package.

    outputs = intarsia.onnx_backend.prepare(model_proto).run([x])

Keyword options are those of `intarsia.load`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

import intarsia

__all__ = ["Backend", "BackendRep", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]

# ONNX's test runner passes each case's tolerances to `prepare`.
_RUNNER_OPTIONS = ("rtol", "atol")
_LATEST_OPSET = 27


class BackendRep(base.BackendRep):
    """A loaded model."""

    def __init__(self, model: intarsia.Model) -> None:
        self.model = model
        self._output_names = [info.name for info in model.outputs]
        self._outputs_type = base.namedtupledict("Outputs", self._output_names)

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Accepts a dict, a sequence in input order, or one array. The outputs can be looked up by index or name."""
        outputs = self.model.run(_make_input_dict([info.name for info in self.model.inputs], inputs), **kwargs)
        return self._outputs_type(*(outputs[name] for name in self._output_names))


def _make_input_dict(names: Sequence[str], inputs: Any) -> dict[str, Any]:
    if not isinstance(inputs, Mapping):
        arrays = inputs if isinstance(inputs, list | tuple) else [inputs]
        if len(arrays) != len(names):
            raise intarsia.Error(f"expected {len(names)} inputs ({', '.join(names)}), got {len(arrays)}")
        inputs = dict(zip(names, arrays, strict=True))
    return {name: np.asarray(value) for name, value in inputs.items()}


class Backend(base.Backend):
    """The ONNX backend. Its methods are also exported as module-level functions."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        """Returns True only for "CPU". Select other devices with the `backends` option."""
        return device.partition(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        """Returns whether the model loads."""
        try:
            cls.prepare(model, device, **kwargs)
        except intarsia.Error:
            return False
        return True

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        """Loads the model."""
        if not cls.supports_device(device):
            raise intarsia.Error(f'device "{device}" is not supported; use "CPU" and choose backends=', "unsupported")
        options = {name: value for name, value in kwargs.items() if name not in _RUNNER_OPTIONS}
        return BackendRep(intarsia.load(model.SerializeToString(), **options))

    @classmethod
    def run_node(
        cls, node: onnx.NodeProto, inputs: Any, device: str = "CPU", outputs_info: Any = None, **kwargs: Any
    ) -> tuple[Any, ...]:
        """Runs one node at `opset_version` (default: the latest). Output types are inferred."""
        arrays = _make_input_dict([name for name in node.input if name], inputs)
        graph = onnx.helper.make_graph(
            [node],
            node.op_type,
            [
                onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
                for name, array in arrays.items()
            ],
            [onnx.helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        opset = onnx.helper.make_opsetid("", kwargs.pop("opset_version", _LATEST_OPSET))
        return cls.run_model(onnx.helper.make_model(graph, opset_imports=[opset]), arrays, device, **kwargs)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
