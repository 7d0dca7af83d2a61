"""Descriptions of a model, of its program for given input shapes, and of one run."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True)
class Quantization:
    """dequantized = scale * (quantized - zero_point), per tensor or per index along `axis`."""

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int

    def _broadcast_parameters(self, rank: int) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
        """Returns the scales and zero points, reshaped to broadcast against a tensor of this `rank`."""
        shape = (-1,) + (1,) * (rank - 1 - self.axis) if len(self.scales) > 1 else ()
        return np.array(self.scales, np.float32).reshape(shape), np.array(self.zero_points, np.float64).reshape(shape)


@dataclass(frozen=True, repr=False)
class TensorInfo:
    """Metadata of a model input, output or intermediate tensor."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...] | None
    """A free dimension is None. The shape itself is None if the rank is unknown."""
    quantization: Quantization | None
    dim_names: tuple[str, ...]
    """Empty, or one name per axis, with "" for an unnamed axis."""

    def quantize(self, real: ArrayLike) -> NDArray[Any]:
        """Converts `real` to this tensor's dtype: scaled, rounded and clamped if it is quantized, otherwise cast."""
        if self.quantization is None:
            return np.asarray(real, self.dtype)
        values = np.asarray(real, np.float32)
        scales, zero_points = self.quantization._broadcast_parameters(values.ndim)
        quantized, limits = np.rint(np.nan_to_num(values / scales)) + zero_points, np.iinfo(self.dtype)
        return np.asarray(np.clip(quantized, limits.min, limits.max)).astype(self.dtype)

    def dequantize(self, stored: ArrayLike) -> NDArray[Any]:
        """Dequantizes `stored` to float32. Returns the values unchanged if this tensor is not quantized."""
        values = np.asarray(stored)
        if self.quantization is None:
            return values
        scales, zero_points = self.quantization._broadcast_parameters(values.ndim)
        return np.asarray((values - zero_points) * scales, np.float32)

    def __str__(self) -> str:
        if self.shape is None:
            return f"{self.name}: {self.dtype}[...]"
        names = self.dim_names or ("",) * len(self.shape)
        dims = (name or "?" if n is None else str(n) for n, name in zip(self.shape, names, strict=True))
        return f"{self.name}: {self.dtype}[{','.join(dims)}]"

    def __repr__(self) -> str:
        return f"TensorInfo({self}{f', {self.quantization}' if self.quantization else ''})"


@dataclass(frozen=True)
class Node:
    """A node of the optimized graph."""

    id: int
    name: str
    op: str
    attributes: dict[str, Any]
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    backend: str
    refusals: dict[str, str]
    """The reason each higher-priority backend rejected the node, by backend id."""
    parent: int | None
    """The id of the If or Loop node whose subgraph contains this node."""


@dataclass(frozen=True)
class Edge:
    """A tensor transfer between two backends."""

    tensor: str
    from_node: int
    to_node: int
    kind: Literal["direct", "import", "copy"]


@dataclass(frozen=True, repr=False)
class ModelDescription:
    """The result of `Model.describe`."""

    nodes: tuple[Node, ...]
    edges: tuple[Edge, ...]
    states: tuple[TensorInfo, ...]
    weight_bytes: int
    """Total size of the constants that the nodes use, before packing."""

    def __repr__(self) -> str:
        backends = ", ".join(f"{n} on {name}" for name, n in Counter(node.backend for node in self.nodes).items())
        return f"<ModelDescription of {len(self.nodes)} nodes ({backends}), {self.weight_bytes:,} bytes of weights>"


@dataclass(frozen=True)
class Step:
    """One kernel invocation, which computes the nodes whose ids are in `nodes`."""

    backend: str
    kernel: str
    """The kernel name, or "reference" if the step runs the operator's reference kernel."""
    nodes: tuple[int, ...]
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    multiply_adds: int


@dataclass(frozen=True)
class Block:
    """A buffer in an arena, live over the steps [`first_step`, `end_step`)."""

    name: str
    first_step: int
    end_step: int
    offset: int
    size: int
    is_scratch: bool


@dataclass(frozen=True, repr=False)
class ArenaPlan:
    """One arena allocation of a working memory, and the blocks assigned to it."""

    factory: str
    strategy: str
    size: int
    blocks: tuple[Block, ...]

    def __repr__(self) -> str:
        return f"<ArenaPlan of {len(self.blocks)} blocks in {self.size:,} bytes of {self.factory}, by {self.strategy}>"


@dataclass(frozen=True, repr=False)
class ProgramDescription:
    """The result of `Model.describe_program`."""

    steps: tuple[Step, ...]
    arenas: tuple[ArenaPlan, ...]
    outputs: tuple[TensorInfo, ...]
    is_complete: bool
    """False if the remaining steps depend on tensor values."""

    def __repr__(self) -> str:
        steps = f"{len(self.steps)} steps{'' if self.is_complete else ' before a data-dependent remainder'}"
        return f"<ProgramDescription of {steps}, {sum(arena.size for arena in self.arenas):,} bytes of arenas>"


@dataclass(frozen=True)
class TimedStep:
    """A step with its timing in one run."""

    step: Step
    start: float
    """Seconds from the start of the run."""
    duration: float


@dataclass(frozen=True)
class Copy:
    """A copy that a run made of a caller's tensor, or between two backends."""

    tensor: str
    nbytes: int
    reason: str


@dataclass(repr=False)
class RunReport:
    """Per-step timings and copies of one run. Pass it to `run` or `submit` as `report`."""

    steps: tuple[TimedStep, ...] = ()
    copies: tuple[Copy, ...] = ()

    def __repr__(self) -> str:
        milliseconds = 1000 * sum(timed.duration for timed in self.steps)
        return f"<intarsia.RunReport of {len(self.steps)} steps in {milliseconds:.3g} ms, {len(self.copies)} copies>"
