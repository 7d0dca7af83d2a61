"""Memory strategies written in Python."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from intarsia.error import Error


@dataclass
class MemBlock:
    """A buffer to allocate: `size` bytes, live over the steps [`start`, `end`)."""

    id: int
    start: int
    end: int
    size: int
    alignment: int
    offset: int = 0
    """Byte offset within the bin. The only field that a strategy sets."""


@dataclass
class MemBin:
    """One contiguous memory region, and the blocks assigned to it."""

    blocks: list[MemBlock]
    size: int


class MemoryStrategy(Protocol):
    """Assigns offsets to blocks. Every plan is validated; an invalid plan raises an Error that names the blocks.

    It may have a `name`, and `single_axis = True` to declare that every offset is 0.
    """

    def pack(self, blocks: list[MemBlock]) -> Iterable[MemBin]:
        """Assigns each block to exactly one bin. Called for every new set of input shapes, from any thread."""


class StrategyAdapter:
    """Adapts a MemoryStrategy to the tuple-based interface that the extension module calls."""

    def __init__(self, strategy: MemoryStrategy) -> None:
        if not callable(getattr(strategy, "pack", None)):
            raise Error(f"memory_strategy: expected a name, or an object with a pack method, got {strategy!r}")
        self._strategy = strategy
        self.name = getattr(strategy, "name", type(strategy).__name__)
        self.single_axis = bool(getattr(strategy, "single_axis", False))

    def pack(self, block_tuples: list[tuple[int, ...]]) -> list[tuple[int, list[tuple[int, ...]]]]:
        return [
            (bin.size, [(b.id, b.start, b.end, b.size, b.alignment, b.offset) for b in bin.blocks])
            for bin in self._strategy.pack([MemBlock(*fields) for fields in block_tuples])
        ]
