#include "backends/cpu/harness.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmath>

#include "backends/cpu/cpu_backend.h"
#include "base/checked_math.h"

namespace intarsia::testing {
namespace {

/// A buffer filled with NaN bit patterns, adjacent to a guard page.
class GuardedBuffer {
 public:
  GuardedBuffer(size_t size, bool guard_after)
      : page_size_(sysconf(_SC_PAGESIZE)), usable_bytes_(round_up(size, page_size_)) {
    mapping_ = static_cast<std::byte*>(
        mmap(nullptr, usable_bytes_ + 2 * page_size_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(mapping_ + page_size_, usable_bytes_, PROT_READ | PROT_WRITE);
    data_ = mapping_ + page_size_ + (guard_after ? usable_bytes_ - size : 0);
    std::memset(data_, 0xff, size);
  }
  GuardedBuffer(const GuardedBuffer&) = delete;
  ~GuardedBuffer() { munmap(mapping_, usable_bytes_ + 2 * page_size_); }

  std::byte* data() const { return data_; }

 private:
  size_t page_size_;
  size_t usable_bytes_;
  std::byte* mapping_;
  std::byte* data_;
};

/// A program in which every buffer has its own guard pages. Tensor ids are value ids.
class GuardedProgram final : public ProgramBuilder {
 public:
  GuardedProgram(Graph& graph, const std::vector<TensorPtr>& expected, int threads, bool guard_after)
      : graph_(graph),
        expected_(expected),
        pool_(threads),
        guard_after_(guard_after),
        boundaries_(expected.size(), -1) {}

  Operand operand(TensorId tensor) const override { return graph_.values()[tensor].operand(); }
  bool is_live_out(TensorId tensor) const override { return graph_.values()[tensor].output_use_count > 0; }
  int thread_count() const override { return pool_.thread_count(); }

  BufferId get_boundary_buffer(TensorId tensor) override {
    if (boundaries_[tensor] < 0) {
      const size_t size = type(tensor).byte_size();
      boundaries_[tensor] = allocate(size);
      if (!graph_.values()[tensor].producer) std::memcpy(addresses_.back(), expected_[tensor]->ref().data(), size);
    }
    return boundaries_[tensor];
  }
  BufferId create_buffer(size_t bytes) override {
    internal_bytes += bytes;
    // Scratch holds several types, so its start must be aligned even though it ends at a guard page.
    return allocate((bytes + 7) / 8 * 8);
  }
  void add_step(std::unique_ptr<Step> step, StepInfo info) override {
    steps_.push_back(std::move(step));
    kernels.push_back(info.kernel);
  }

  void run() {
    for (const auto& step : steps_) step->run({.buffers = addresses_.data(), .pool = &pool_});
  }
  ConstTensorRef get_result(const Value& value) { return {value.type, addresses_[get_boundary_buffer(value.id)]}; }

  std::vector<std::string> kernels;
  size_t internal_bytes = 0;

 private:
  BufferId allocate(size_t size) {
    addresses_.push_back(buffers_.emplace_back(size, guard_after_).data());
    return addresses_.size() - 1;
  }

  Graph& graph_;
  const std::vector<TensorPtr>& expected_;
  ThreadPool pool_;
  bool guard_after_;
  std::vector<int64_t> boundaries_;
  std::deque<GuardedBuffer> buffers_;
  std::vector<std::byte*> addresses_;
  std::vector<std::unique_ptr<Step>> steps_;
};

std::vector<TensorPtr> run_reference(Graph& graph, const std::vector<TensorPtr>& inputs) {
  std::vector<TensorPtr> values;
  for (const Value& value : graph.values()) values.push_back(value.constant);
  for (size_t i = 0; i < inputs.size(); ++i) values[graph.inputs()[i].value->id] = inputs[i];
  for (const Node& node : graph.nodes()) {
    std::vector<Operand> operands = node.operands();
    for (size_t i = 0; i < operands.size(); ++i) {
      if (node.inputs[i]) operands[i].data = values[node.inputs[i]->id]->ref().data();
    }
    const std::vector<TensorPtr> results = node.op.compute(Inputs(operands));
    for (size_t i = 0; i < results.size(); ++i) values[node.outputs[i]->id] = results[i];
  }
  return values;
}

bool has_same_bytes(ConstTensorRef a, ConstTensorRef b) {
  return std::memcmp(a.data(), b.data(), a.type().byte_size()) == 0;
}

void expect_close(ConstTensorRef actual, ConstTensorRef expected, double tolerance) {
  if (has_same_bytes(actual, expected)) return;
  const std::vector<double> expected_values = expected.to_doubles();
  const std::vector<double> actual_values = actual.to_doubles();
  double scale = 0;
  for (const double value : expected_values) scale = std::isfinite(value) ? std::max(scale, std::abs(value)) : scale;
  const double max_error = is_floating(expected.dtype()) ? tolerance * scale : 0;
  for (size_t i = 0; i < expected_values.size(); ++i) {
    if (actual_values[i] == expected_values[i] || std::abs(actual_values[i] - expected_values[i]) <= max_error ||
        (std::isnan(actual_values[i]) && std::isnan(expected_values[i])))
      continue;
    FAIL() << "element " << i << " of " << to_string(expected.type()) << " is " << actual_values[i] << ", expected "
           << expected_values[i] << " within " << max_error;
  }
  EXPECT_TRUE(is_floating(expected.dtype())) << "integer outputs differ beyond double precision";
}

}  // namespace

TensorPtr KernelCase::make_random_tensor(TensorType type, double low, double high) {
  const bool is_integer = !is_floating(type.dtype);
  std::vector<double> values(type.element_count());
  for (double& value : values) {
    value = low + (high - low) * static_cast<double>(random_()) * 0x1p-32;
    if (is_integer) value = std::round(value);
  }
  return Tensor::from_doubles(std::move(type), values);
}

Value* KernelCase::input(TensorPtr value) {
  inputs_.push_back(std::move(value));
  return graph_.add_input("x" + std::to_string(inputs_.size()), inputs_.back()->type());
}

Value* KernelCase::input(TensorType type, double low, double high) {
  return input(make_random_tensor(std::move(type), low, high));
}

Value* KernelCase::constant(TensorType type, double low, double high) {
  return constant(make_random_tensor(std::move(type), low, high));
}

void KernelCase::check(const std::vector<Value*>& outputs, double tolerance) {
  for (Value* output : outputs) graph_.add_output("y" + std::to_string(output->id), output);
  const std::vector<TensorPtr> expected = run_reference(graph_, inputs_);

  std::vector<const Node*> nodes;
  std::vector<ShapedNode> shaped;
  std::string description;
  for (const Node& node : graph_.nodes()) {
    nodes.push_back(&node);
    ShapedNode& ids = shaped.emplace_back(ShapedNode{&node});
    description += "\n  " + node.get_label();
    for (const Value* input : node.inputs) {
      ids.inputs.push_back(input ? input->id : no_tensor);
      description += ' ' + (input ? to_string(input->type) : "-");
    }
    for (const Value* output : node.outputs) ids.outputs.push_back(output->id);
    description += " -> " + to_string(node.outputs[0]->type);
  }

  for (const kernels::Kernels* isa : kernels::get_supported_kernels()) {
    SCOPED_TRACE(isa->isa + description);
    const auto backend = make_cpu_backend(*isa);
    for (const Node* node : nodes) ASSERT_EQ(backend->get_unsupported_reason(*node), std::nullopt);
    const auto partition = backend->prepare(nodes, {.precision = precision_});
    GuardedProgram serial(graph_, expected, 1, true);
    GuardedProgram threaded(graph_, expected, 3, false);
    for (GuardedProgram* program : {&serial, &threaded}) {
      partition->lower(shaped, *program);
      program->run();
      for (const std::string& kernel : program->kernels) EXPECT_NE(kernel, "reference");
      for (const IoInfo& input : graph_.inputs()) {
        EXPECT_TRUE(has_same_bytes(program->get_result(*input.value), expected[input.value->id]->ref()))
            << "an input buffer was modified";
      }
    }
    for (const Value* output : outputs) {
      expect_close(serial.get_result(*output), expected[output->id]->ref(), tolerance);
      EXPECT_TRUE(has_same_bytes(serial.get_result(*output), threaded.get_result(*output)))
          << "multithreaded output is not bit-exact";
    }
    kernels_ = serial.kernels;
    internal_bytes_ = serial.internal_bytes;
  }
}

}  // namespace intarsia::testing
