#pragma once

#include <cmath>

#include "intarsia/intarsia.h"

/// Small graphs, and helpers that run them, for tests of the runtime.
namespace intarsia::test {

using Floats = std::vector<float>;

inline TensorType make_float_type(Shape shape) { return {DataType::float32, std::move(shape)}; }

inline Floats make_sine_wave(size_t count, float phase = 0) {
  Floats values(count);
  for (size_t i = 0; i < count; ++i) values[i] = std::sin(phase + 0.7F * static_cast<float>(i));
  return values;
}

/// Both borrow `values`. An empty `shape` means 1-D.
inline ConstTensorHandle borrow_input(const Floats& values, Shape shape = {}) {
  return ConstTensorHandle::borrow(shape.empty() ? Shape{std::ssize(values)} : std::move(shape), std::span(values));
}
inline TensorHandle borrow_output(Floats& values, Shape shape = {}) {
  return TensorHandle::borrow(shape.empty() ? Shape{std::ssize(values)} : std::move(shape), std::span(values));
}

inline Floats read_floats(const ConstTensorHandle& tensor) {
  Floats values(tensor.byte_size() / sizeof(float));
  tensor.copy_to(std::as_writable_bytes(std::span(values)));
  return values;
}

/// Runs a model from "x" to "y".
inline Floats run(const Model& model, const ConstTensorHandle& x, WorkingMemory* memory = nullptr) {
  return read_floats(model.run({{"x", x}}, {}, {.memory = memory}).at("y"));
}
inline Floats run(const Model& model, const Floats& x, WorkingMemory* memory = nullptr) {
  return run(model, borrow_input(x), memory);
}

/// y = relu(x) * 2 + x, in three nodes.
inline GraphBuilder make_arithmetic_graph(Shape shape = {free_dim}) {
  GraphBuilder graph;
  const auto x = graph.input("x", make_float_type(std::move(shape)));
  graph.output("y", graph.add("Add", {graph.add("Mul", {graph.add("Relu", {x}), graph.constant<float>({}, {2})}), x}));
  return graph;
}

/// y = the running sum of x across runs, for x of shape [2].
inline GraphBuilder make_accumulator_graph() {
  GraphBuilder graph;
  const Floats zeros(2);
  const auto sum = graph.state("sum", borrow_input(zeros));
  const auto next = graph.add("Add", {sum, graph.input("x", make_float_type({2}))});
  graph.update_state(sum, next);
  graph.output("y", next);
  return graph;
}

/// Two convolutions, a pool and a fully connected layer, from x of shape [1,3,H,W] to y of shape [1,5].
inline GraphBuilder make_classifier_graph(float phase = 0) {
  GraphBuilder graph;
  const auto weights = [&](const Shape& shape) {
    const Floats values = make_sine_wave(make_float_type(shape).element_count(), phase++);
    return graph.constant(borrow_input(values, shape));
  };
  const Attributes padded{{"pads", std::vector<int64_t>{1, 1, 1, 1}}};
  auto x = graph.input("x", make_float_type({1, 3, free_dim, free_dim}), {"", "", "H", "W"});
  x = graph.add("Relu", {graph.add("Conv", {x, weights({16, 3, 3, 3})}, padded)});
  x = graph.add("Add", {x, graph.add("Conv", {x, weights({16, 16, 3, 3})}, padded)});
  x = graph.add("Flatten", {graph.add("GlobalAveragePool", {x})});
  graph.output("y", graph.add("MatMul", {x, weights({16, 5})}));
  return graph;
}

/// Runs one step per node, so that intermediates are allocated in the arena.
inline LoadOptions make_unoptimized_options() { return {.backends = {"reference"}, .optimize = false}; }

}  // namespace intarsia::test
