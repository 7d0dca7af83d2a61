"""INTARSIA_RANDOM_GRAPHS sets the number of random graphs per test."""

import os
import re

import numpy as np
import pytest
from nets import assert_agrees
from random_graphs import RandomGraph

import intarsia

SEEDS = range(int(os.environ.get("INTARSIA_RANDOM_GRAPHS", "150")))


def run_on_cpu(graph, seed):
    return graph.net.run(*graph.outputs, threads=1 + seed % 2)


@pytest.mark.parametrize("seed", SEEDS)
def test_float_graph_matches_unoptimized(seed):
    graph = RandomGraph(seed)
    for actual, expected in zip(run_on_cpu(graph, seed), graph.net.run_reference(*graph.outputs), strict=True):
        assert_agrees(actual, expected, 1e-4)


@pytest.mark.parametrize("seed", SEEDS)
def test_power_of_two_scales_are_bit_exact_with_unoptimized(seed):
    graph = RandomGraph(seed, "binary")
    for actual, expected in zip(run_on_cpu(graph, seed), graph.net.run_reference(*graph.outputs), strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("seed", SEEDS)
def test_arbitrary_scales_are_bit_exact_with_reference_backend(seed, monkeypatch):
    graph = RandomGraph(seed, "any")
    expected_outputs = graph.net.run(*graph.outputs, backends=["reference"])
    for instruction_set in ("", "baseline"):
        monkeypatch.setenv("INTARSIA_ISA", instruction_set)
        for actual, expected in zip(run_on_cpu(graph, seed), expected_outputs, strict=True):
            np.testing.assert_array_equal(actual, expected, strict=True)


def assert_bit_exact(graph, options, other_options):
    outputs = (graph.net.run(*graph.outputs, **each) for each in (options, other_options))
    for actual, expected in zip(*outputs, strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)


def get_min_memory_limit(graph, threads):
    try:
        graph.net.run(*graph.outputs, threads=threads, memory_limit=0)
    except intarsia.Error as error:
        return int(re.search(r"minimum arena size of (\d+)", str(error))[1])
    return 0


@pytest.mark.parametrize("scales", [None, "any"])
@pytest.mark.parametrize("seed", SEEDS)
def test_bands_are_bit_exact(seed, scales):
    graph, threads = RandomGraph(seed, scales), 1 + seed % 3
    # On graphs this small, most bands are selected only under a memory_limit, because of their call overhead.
    for limit in (None, get_min_memory_limit(graph, threads)):
        assert_bit_exact(graph, {"threads": threads, "memory_limit": limit}, {"threads": threads, "bands": False})


@pytest.mark.parametrize("scales", [None, "any"])
@pytest.mark.parametrize("seed", SEEDS[::3])
def test_cached_weights_are_bit_exact(seed, scales, tmp_path):
    graph = RandomGraph(seed, scales)
    graph.net.load(*graph.outputs, cache_dir=tmp_path)
    assert_bit_exact(graph, {"cache_dir": tmp_path}, {})
