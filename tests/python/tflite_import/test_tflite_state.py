"""Recurrent cells, variables and control flow, over several runs."""

from dataclasses import replace

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from tflite_cases import RELU, make_options
from tflite_models import (
    Writer,
    as_int8_weights,
    as_tensor,
    bias,
    check_model,
    const,
    encoded,
    normal,
    one_operator,
    result,
    state,
    table,
    weights,
)

import intarsia

TANH = 4
BATCH, STEPS, INPUTS, UNITS = 2, 3, 5, 4


def check_three_runs(name, inputs, settings, outputs=None, **tolerances):
    writer, (x,) = one_operator(name, inputs, outputs, settings)
    check_model(writer, [x], [x[..., ::-1].copy()], [x], **tolerances)


def make_sequence(time_major):
    return normal(STEPS, BATCH, INPUTS) if time_major else normal(BATCH, STEPS, INPUTS)


def make_lstm_inputs(features):
    """Returns the weights, the states and the layer normalization scales."""
    width = 3 if "projection" in features else UNITS

    def make_gates(make, count=4, present=True):
        return [make() if present and (gate or "coupled" not in features) else None for gate in range(count)]

    parameters = make_gates(lambda: weights(UNITS, INPUTS)) + make_gates(lambda: weights(UNITS, width))
    parameters += make_gates(lambda: bias(UNITS), 3, "peepholes" in features) + make_gates(lambda: bias(UNITS))
    parameters += [weights(width, UNITS), bias(width)] if "projection" in features else [None, None]
    return (
        parameters,
        [state(BATCH, width), state(BATCH, UNITS)],
        make_gates(lambda: bias(UNITS), present="norm" in features),
    )


FEATURES = ["", "coupled", "peepholes", "projection", "norm", "coupled peepholes projection norm"]


@pytest.mark.parametrize("features", FEATURES)
@pytest.mark.parametrize("time_major", [False, True])
def test_sequence_lstm(features, time_major):
    parameters, states, norms = make_lstm_inputs(features)
    settings = make_options(
        "UnidirectionalSequenceLSTM", fusedActivationFunction=TANH, timeMajor=time_major, cellClip=0.6, projClip=0.3
    )
    check_three_runs(
        "UNIDIRECTIONAL_SEQUENCE_LSTM", [make_sequence(time_major), *parameters, *states, *norms], settings
    )


@pytest.mark.parametrize("features", FEATURES)
def test_lstm_step(features):
    parameters, states, norms = make_lstm_inputs(features)
    settings = make_options("LSTM", fusedActivationFunction=RELU)
    check_three_runs("LSTM", [normal(BATCH, INPUTS), *parameters, *states, *norms], settings)


def test_integer_lstm():
    parameters, (hidden, cell), norms = make_lstm_inputs("")
    x, y = encoded(as_tensor(make_sequence(False)), "int8", 0.03, 4), encoded(result(), "int8", 1 / 128, -3)
    parameters[:8] = map(as_int8_weights, parameters[:8])
    parameters[11:15] = [
        encoded(b, "int32", 0.03 * w.scales[0]) for w, b in zip(parameters[:4], parameters[11:15], strict=True)
    ]
    states = [encoded(hidden, "int8", 1 / 128, -3), encoded(cell, "int16", 2**-11)]
    settings = make_options("UnidirectionalSequenceLSTM", fusedActivationFunction=TANH)
    writer, inputs = one_operator("UNIDIRECTIONAL_SEQUENCE_LSTM", [x, *parameters, *states, *norms], [y], settings)
    writer.graph.operators[0].intermediates = [writer.tensor(result()) for _ in range(4)] + [writer.tensor(y)]
    check_model(writer, inputs, inputs, max_lsb_error=1)


@pytest.mark.parametrize("merge", [False, True])
def test_bidirectional_cells(merge):
    outputs = [result()] * (1 if merge else 2)
    fields = {"fusedActivationFunction": TANH, "mergeOutputs": merge, "timeMajor": merge}
    (forward, forward_states, _), (backward, backward_states, _) = make_lstm_inputs("peepholes"), make_lstm_inputs("")
    inputs = [make_sequence(merge), *forward, *backward, *forward_states, *backward_states, *[None] * 9]
    check_three_runs(
        "BIDIRECTIONAL_SEQUENCE_LSTM", inputs, make_options("BidirectionalSequenceLSTM", **fields), outputs
    )
    inputs = [make_sequence(merge), *make_rnn_inputs(), *make_rnn_inputs(), *[None] * 3]
    check_three_runs("BIDIRECTIONAL_SEQUENCE_RNN", inputs, make_options("BidirectionalSequenceRNN", **fields), outputs)


def make_rnn_inputs():
    return weights(UNITS, INPUTS), weights(UNITS, UNITS), bias(UNITS), state(BATCH, UNITS)


@pytest.mark.parametrize("activation", [0, RELU, TANH])
def test_rnn_and_svdf(activation):
    fields = {"fusedActivationFunction": activation}
    check_three_runs("RNN", [normal(BATCH, INPUTS), *make_rnn_inputs()], make_options("RNN", **fields))
    check_three_runs(
        "UNIDIRECTIONAL_SEQUENCE_RNN", [make_sequence(False), *make_rnn_inputs()], make_options("SequenceRNN", **fields)
    )
    inputs = [normal(BATCH, INPUTS), weights(6, INPUTS), weights(6, 4), bias(3), state(BATCH, 24)]
    check_three_runs("SVDF", inputs, make_options("SVDF", rank=2, **fields))


def test_integer_svdf():
    x = encoded(as_tensor(normal(BATCH, INPUTS)), "int8", 0.03, 4)
    filters = [as_int8_weights(weights(6, INPUTS)), encoded(weights(6, 4), "int16", 1e-4)]
    inputs = [x, *filters, encoded(bias(3), "int32", 1e-7), encoded(state(BATCH, 24), "int16", 1e-3)]
    settings = make_options("SVDF", rank=2, fusedActivationFunction=RELU)
    check_three_runs("SVDF", inputs, settings, [encoded(result(), "int8", 0.02, -5)], max_lsb_error=1)


HANDLE = replace(result(), fields={"type": schema.TensorType.RESOURCE})
PAIR, COUNT = result(np.float32, 2), result(np.int32)


def add_var_handle(writer):
    return writer.op("VAR_HANDLE", [], [HANDLE], make_options("VarHandle", sharedName="total"))


def accumulate(writer, variable, x):
    total = writer.op("ADD", [writer.op("READ_VARIABLE", [variable], [PAIR]), x], [PAIR], make_options("Add"))
    writer.op("ASSIGN_VARIABLE", [variable, total], [])


def make_variable_model(fill_main):
    """Returns a model that outputs a variable, which CALL_ONCE initializes to a computed [2, 4]."""
    writer = Writer()
    writer.op("CALL_ONCE", [], [], make_options("CallOnce", initSubgraphIndex=1))
    main, variable = writer.graph, add_var_handle(writer)
    writer.subgraph()
    start = writer.op("MUL", [const([1.0, 2.0]), const(2.0)], [PAIR], make_options("Mul"))
    writer.op("ASSIGN_VARIABLE", [add_var_handle(writer), start], [])
    writer.graph = main
    fill_main(writer, variable, writer.input(PAIR))
    writer.graph = main
    writer.output(writer.op("READ_VARIABLE", [variable], [PAIR]))
    return writer


def test_variable_persists_until_reset():
    writer, x = make_variable_model(accumulate), np.float32([1, 10])
    check_model(writer, [x], [x], [x])
    model = intarsia.load(writer.bytes())
    first, second = model.working_memory(), model.working_memory()

    def run_step(memory):
        return next(iter(model.run({model.inputs[0].name: x}, memory=memory).values())).tolist()

    assert [run_step(first), run_step(first), run_step(second)] == [[3, 14], [4, 24], [3, 14]]
    first.reset()
    assert run_step(first) == [3, 14]


def add_counted_loop(writer, limit, operands, declared, step):
    """Adds a WHILE over (count, limit, operands...). `step` computes the next operands in the body."""
    first = len(writer.model.subgraphs)
    settings = make_options("While", condSubgraphIndex=first, bodySubgraphIndex=first + 1)
    results = writer.op("WHILE", [const(0), limit, *operands], [COUNT, COUNT, *declared], settings)
    outer = writer.graph
    writer.subgraph()
    count, limit, *_ = [writer.input(tensor) for tensor in (COUNT, COUNT, *declared)]
    writer.output(writer.op("LESS", [count, limit], [result(bool)]))
    writer.subgraph()
    count, limit, *inner = [writer.input(tensor) for tensor in (COUNT, COUNT, *declared)]
    writer.output(writer.op("ADD", [count, const(1)], [COUNT], make_options("Add")), limit, *step(*inner))
    writer.graph = outer
    return results[2:]


def test_while_with_weights_and_growing_tensor():
    writer, row = Writer(), result(np.float32, 1, 2)

    def step(x, matrix, rows):
        x = writer.op("FULLY_CONNECTED", [x, matrix, None], [row], make_options("FullyConnected"))
        return x, matrix, writer.op("CONCATENATION", [rows, x], [row], make_options("Concatenation"))

    limit, x = writer.input(COUNT), writer.input(row)
    last, _, rows = add_counted_loop(writer, limit, [x, weights(2, 2), x], [row, result(np.float32, 2, 2), row], step)
    writer.output(last, rows)
    check_model(writer, *[[np.array(count, np.int32), normal(1, 2)] for count in (3, 0, 1)])


def test_while_updates_variable():
    def fill(writer, variable, x):
        def step(x):
            accumulate(writer, add_var_handle(writer), x)
            return [x]

        add_counted_loop(writer, const(3), [x], [PAIR], step)

    x = np.float32([1, 10])
    check_model(make_variable_model(fill), [x], [x], expected=[[np.float32([5, 34])], [np.float32([8, 64])]])


def test_if_updates_variable_through_handle():
    def fill(writer, variable, x):
        positive = writer.op("GREATER", [writer.op("SUM", [x, const(0)]), const(0.0)], [result(bool)])
        settings = make_options("If", thenSubgraphIndex=2, elseSubgraphIndex=3)
        writer.output(writer.op("IF", [positive, variable, x], [PAIR], settings))
        for name in ("ABS", "NEG"):
            writer.subgraph()
            inner, x = writer.input(HANDLE), writer.input(PAIR)
            if name == "ABS":
                accumulate(writer, inner, x)
            writer.output(writer.op(name, [x], [PAIR]))

    up, down = np.float32([-1, 10]), np.float32([1, -10])
    expected = np.float32([[[1, 10], [1, 14]], [[-1, 10], [1, 14]], [[1, 10], [0, 24]]])
    check_model(make_variable_model(fill), [up], [down], [up], expected=list(expected))


def test_if():
    writer = Writer()
    settings = make_options("If", thenSubgraphIndex=1, elseSubgraphIndex=2)
    writer.output(writer.op("IF", [writer.input(result(bool, 1)), writer.input(PAIR), bias(2)], [PAIR], settings))
    for name, kind in (("ADD", "Add"), ("MUL", "Mul")):
        writer.subgraph()
        writer.output(writer.op(name, [writer.input(PAIR), writer.input(PAIR)], [PAIR], make_options(kind)))
    check_model(writer, *[[np.array([taken]), normal(2)] for taken in (True, False)])


def make_composite_model(subgraph):
    writer, inputs = one_operator("STABLEHLO_COMPOSITE", [normal(2)], [PAIR])
    operator = writer.graph.operators[0]
    operator.builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
    operator.builtinOptions2 = table("StableHLOCompositeOptions", name="negate", decompositionSubgraphIndex=subgraph)
    writer.subgraph()
    writer.output(writer.op("NEG", [writer.input(PAIR)], [PAIR]))
    return writer, inputs


def test_composite_inlines_decomposition_subgraph():
    writer, (x,) = make_composite_model(1)
    check_model(writer, [x], expected=[[-x]])
    with pytest.raises(intarsia.Error, match="nesting depth of functions and subgraphs"):
        intarsia.load(make_composite_model(0)[0].bytes())
