import gc
import mmap
import os
import weakref

import numpy as np
import pytest

import intarsia
from tests.python.small_models import AFFINE, POWER

X = np.random.default_rng(0).normal(0, 0.2, (32, 32)).astype(np.float32)
ROWS = X[:4, :3].copy()


def assert_matches_matrix_power(outputs):
    np.testing.assert_allclose(outputs["y"], np.linalg.matrix_power(X.astype(np.float64), 8), atol=1e-5)


def test_allocates_and_frees_repeatably():
    model = intarsia.load(POWER)
    memory = model.working_memory()
    assert memory.model is model
    assert (memory.is_allocated, memory.nbytes) == (False, 0)
    for _ in range(2):
        memory.allocate({"x": X.shape})
        planned = memory.nbytes
        assert memory.is_allocated
        assert planned >= X.nbytes
        assert_matches_matrix_power(model.run({"x": X}, memory=memory))
        assert memory.nbytes == planned
        memory.reset()
        memory.free()
        memory.free()
        assert (memory.is_allocated, memory.nbytes) == (False, 0)


def test_rejects_memory_of_other_model():
    with pytest.raises(intarsia.Error, match="model"):
        intarsia.load(POWER).run({"x": X}, memory=intarsia.load(POWER).working_memory())


def test_sequential_models_share_arena():
    arena = intarsia.Arena()
    memories = [intarsia.load(POWER).working_memory(arena) for _ in range(2)]
    sizes = []
    for memory in memories * 2:
        assert_matches_matrix_power(memory.model.run({"x": X}, memory=memory))
        sizes.append(arena.nbytes)
    assert sizes == [sizes[0]] * 4
    assert sizes[0] >= X.nbytes


def test_runs_select_among_imported_buffers():
    model = intarsia.load(AFFINE)
    memory = model.working_memory()
    frames, y = np.zeros((3, 4, 3), np.float32), np.zeros((4, 3), np.float32)
    ring = [memory.import_input("x", frame) for frame in frames]
    outputs = {"y": memory.import_output("y", y)}
    for step in range(6):
        frames[step % 3] = step
        model.run({"x": ring[step % 3]}, outputs=outputs, memory=memory, zero_copy="require")
        assert (y == 2 * step + 1).all()
    memory.clear_import(ring[0])
    with pytest.raises(intarsia.Error, match="import"):
        model.run({"x": ring[0]}, memory=memory)
    assert (model.run({"x": ring[1]}, memory=memory)["y"] == 9).all()


def test_import_retains_array_until_cleared():
    memory = intarsia.load(AFFINE).working_memory()
    array = ROWS.copy()
    weak_reference = weakref.ref(array)
    memory.import_input("x", array)
    del array
    assert weak_reference() is not None
    memory.clear_imports()
    assert weak_reference() is None


@pytest.mark.parametrize("buffer", [np.asfortranarray(ROWS), ROWS[::-1], ROWS.astype(">f4"), ROWS.astype(int), [1]])
def test_rejects_import_that_requires_copy(buffer):
    with pytest.raises(intarsia.Error, match='"x"'):
        intarsia.load(AFFINE).working_memory().import_input("x", buffer)


@pytest.mark.skipif(not hasattr(os, "memfd_create"), reason="needs memfd")
def test_imports_file_descriptors():
    model = intarsia.load(AFFINE)
    memory = model.working_memory()
    descriptor = os.memfd_create("frames")
    os.ftruncate(descriptor, 2 * ROWS.nbytes)
    shared = np.frombuffer(mmap.mmap(descriptor, 0), np.float32).reshape(2, 4, 3)
    with pytest.raises(intarsia.Error, match="free dimensions"):
        memory.import_input("x", intarsia.FileBuffer(descriptor))
    x = memory.import_input("x", intarsia.FileBuffer(descriptor, shape=(4, 3)))
    y = memory.import_output("y", intarsia.FileBuffer(descriptor, offset=ROWS.nbytes, shape=(4, 3)))
    os.close(descriptor)
    shared[0] = ROWS
    model.run({"x": x}, outputs={"y": y}, memory=memory, zero_copy="require")
    np.testing.assert_allclose(shared, [ROWS, 2 * ROWS + 1], rtol=1e-6)


class BinPerBlockStrategy:
    name = "bin_per_block"
    single_axis = True

    def pack(self, blocks):
        return [intarsia.MemBin([block], block.size + 4096) for block in blocks]


class OverlappingStrategy:
    def pack(self, blocks):
        return [intarsia.MemBin(blocks, max((block.size for block in blocks), default=0))]


class RaisingStrategy:
    def pack(self, blocks):
        raise KeyError("injected strategy failure")


class NegativeSizeStrategy:
    def pack(self, blocks):
        return [intarsia.MemBin(blocks, -1)]


@pytest.mark.parametrize(
    ("strategy", "name"),
    [
        *((name, name) for name in ("no_reuse", "single_axis", "greedy", "search")),
        ({"cpu": "greedy"}, "greedy"),
        (BinPerBlockStrategy(), "bin_per_block"),
    ],
)
def test_strategies_by_name_or_as_objects(strategy, name):
    model = intarsia.load(POWER, memory_strategy=strategy)
    gc.collect()
    assert_matches_matrix_power(model.submit({"x": X}).result())
    assert [arena.strategy for arena in model.describe_program({"x": X.shape}).arenas] == [name]


@pytest.mark.parametrize(
    ("strategy", "message"),
    [
        (OverlappingStrategy(), "overlap"),
        (RaisingStrategy(), "injected strategy failure"),
        (NegativeSizeStrategy(), "negative"),
    ],
)
def test_invalid_strategy_raises_backend_error(strategy, message):
    with pytest.raises(intarsia.Error, match=message) as raised:
        intarsia.load(POWER, memory_strategy=strategy).run({"x": X})
    assert raised.value.code == "backend"
