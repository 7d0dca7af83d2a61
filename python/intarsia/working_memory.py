"""The mutable state of a run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

from intarsia import _core
from intarsia.error import Error

if TYPE_CHECKING:
    from intarsia.model import Model


@dataclass(frozen=True)
class FileBuffer:
    """A tensor in a dma-buf, a memfd or another file that can be mapped. The descriptor is duplicated on import."""

    descriptor: int
    offset: int = 0
    shape: Sequence[int] | None = None
    """Required only if the tensor has a free dimension."""


class WorkingMemory(_core.WorkingMemory):
    """The arenas, scratch and recurrent state of one thread or stream. Create it with `Model.working_memory`.

    Concurrent use by two runs raises Error. It remains usable after any error.
    """

    def __init__(self, model: Model, arena: _core.Arena | None = None) -> None:
        super().__init__(model, arena)
        self._model = model
        self._imported_arrays: dict[int, object] = {}

    @property
    def model(self) -> Model:
        """The model that this working memory belongs to."""
        return self._model

    def allocate(self, shapes: Mapping[str, Sequence[int]] | None = None) -> None:
        """Plans and allocates ahead of the first run. Only inputs with free dimensions need a shape."""
        self._allocate(dict(shapes or {}))

    def import_input(self, name: str, buffer: Any) -> _core.ImportedBuffer:
        """Validates an array or FileBuffer for input `name` once and retains it, as for a camera's ring buffer.

        Pass the result instead of an array in any run on this memory. Raises Error with the reason if `buffer` cannot
        be used without a copy.
        """
        return self._import_buffer(name, buffer, is_output=False)

    def import_output(self, name: str, buffer: Any) -> _core.ImportedBuffer:
        """Like `import_input`, for output `name`."""
        return self._import_buffer(name, buffer, is_output=True)

    def clear_import(self, imported: _core.ImportedBuffer) -> None:
        """Releases one imported buffer."""
        self._clear_import(imported)
        self._imported_arrays.pop(imported.id, None)

    def clear_imports(self) -> None:
        """Releases all imported buffers."""
        self._clear_imports()
        self._imported_arrays.clear()

    def _import_buffer(self, name: str, buffer: Any, is_output: bool) -> _core.ImportedBuffer:
        if not isinstance(buffer, FileBuffer):
            imported, owner = self._import_array(name, is_output, buffer)
            self._imported_arrays[imported.id] = owner
            return imported
        infos = self._model.outputs if is_output else self._model.inputs
        names = [info.name for info in infos]
        if name not in names:
            raise Error(f'the model has no {"output" if is_output else "input"} "{name}"; expected one of {names}')
        index = names.index(name)
        shape = infos[index].shape if buffer.shape is None else buffer.shape
        if shape is None or None in shape:
            raise Error(f"{infos[index]} has free dimensions, so FileBuffer.shape is required")
        return self._import_file(is_output, index, buffer.descriptor, buffer.offset, shape)

    def __reduce__(self) -> NoReturn:
        raise Error("cannot pickle or copy a WorkingMemory; pickle its model and call working_memory()", "unsupported")

    def __repr__(self) -> str:
        try:
            return f"<intarsia.WorkingMemory of {self.nbytes:,} bytes>"
        except Error:
            return "<intarsia.WorkingMemory in use>"
