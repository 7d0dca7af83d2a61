// Prints the error from each disabled component, then runs a graph that has no operators.
#include <intarsia/intarsia.h>

#include <cstdio>

namespace {

void print_error(auto action) {
  try {
    action();
  } catch (const intarsia::Error& error) {
    std::puts(error.what());
  }
}

}  // namespace

int main() {
  const intarsia::Runtime runtime;
  intarsia::GraphBuilder graph;
  const auto seven = graph.constant<float>({1}, {7});
  graph.output("y", seven);
  const auto bytes = [](std::string_view text) { return std::as_bytes(std::span(text)); };

  print_error([&] { runtime.load(bytes("\x08\x0a")); });
  print_error([&] { graph.add("Relu", {seven}); });
  print_error([&] { intarsia::read_onnx_tensor(bytes("")); });
  print_error([&] { runtime.load(bytes("....TFL3")); });
  print_error([&] { runtime.load(bytes(""), {.backends = {"cpu"}}); });
  print_error([&] { std::printf("%g\n", runtime.load(std::move(graph)).run({}).at("y").values<float>()[0]); });
}
