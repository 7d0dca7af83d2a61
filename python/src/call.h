#pragma once

#include <array>
#include <memory_resource>

#include "classes.h"

namespace intarsia::python {

/// The unconverted Python arguments common to `run` and `submit`.
struct RunArguments {
  nb::handle inputs;
  nb::handle outputs;
  PyMemory* memory;
  nb::handle zero_copy;
  nb::handle report;
  std::optional<double> timeout;
};

/// One run's bindings and options, and the objects that they reference. Construction, `collect_outputs` and destruction
/// require the GIL; the run itself does not. With few tensors, only the outputs are heap-allocated.
class RunCall final : private OutputAllocator {
 public:
  RunCall(const PyModel& model, const RunArguments& arguments, std::function<bool()> should_stop);

  std::span<const InputBinding> inputs() const { return inputs_; }
  std::span<const OutputBinding> outputs() const { return outputs_; }
  const RunOptions& options() const { return options_; }

  /// Call after a successful run. Fills the report and returns all outputs by name.
  nb::dict collect_outputs();

 private:
  struct AllocatedOutput {
    OutputPool::Block block;
    DataType dtype{};
    std::span<const int64_t> shape;
  };

  void bind_input(nb::handle name, nb::handle value);
  void bind_output(nb::handle name, nb::handle value);
  nb::object convert_input(std::string_view name, nb::handle value);
  void* allocate(size_t index, const TensorType& type) override;

  const PyModel& model_;
  std::array<std::byte, 4096> inline_storage_;
  std::pmr::monotonic_buffer_resource storage_{inline_storage_.data(), inline_storage_.size()};
  std::pmr::vector<nb::object> keep_alive_{&storage_};
  std::pmr::vector<InputBinding> inputs_{&storage_};
  std::pmr::vector<OutputBinding> outputs_{&storage_};
  std::pmr::vector<AllocatedOutput> allocated_outputs_{&storage_};
  nb::object bound_outputs_;
  nb::object report_target_;
  RunReport report_;
  std::vector<CopyRecord> conversions_;
  RunOptions options_;
};

}  // namespace intarsia::python
