#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "classes.h"
#include "intarsia/memory_strategy.h"
#include "objects.h"

namespace intarsia::python {
namespace {

class PythonStrategy final : public MemoryStrategy {
 public:
  explicit PythonStrategy(nb::handle adapter)
      : adapter_(adapter),
        name_(to_string_view(nb::object(adapter.attr("name")), "a memory strategy's name")),
        axes_(nb::cast<bool>(adapter.attr("single_axis")) ? BinAxes::single : BinAxes::multi) {}

  std::string_view name() const override { return name_; }
  BinAxes axes() const override { return axes_; }

  Packing pack(std::span<const MemBlock> blocks, const PlanOptions& /*options*/) const override {
    Packing packing;
    for (const auto& [size, block_tuples] : call_python(blocks)) {
      MemBin& bin = packing.bins.emplace_back(MemBin{.size = size});
      for (const auto& [id, start, end, bytes, alignment, offset] : block_tuples) {
        bin.blocks.push_back({id, start, end, bytes, alignment, offset});
      }
    }
    return packing;
  }

 private:
  using BlockTuple = std::tuple<uint32_t, int64_t, int64_t, size_t, size_t, size_t>;
  using Bins = std::vector<std::pair<size_t, std::vector<BlockTuple>>>;

  Bins call_python(std::span<const MemBlock> blocks) const {
    const nb::gil_scoped_acquire gil;
    std::string message = "pack() returned a size or offset that is negative or not an integer";
    try {
      nb::list block_tuples;
      for (const MemBlock& b : blocks) block_tuples.append(nb::make_tuple(b.id, b.start, b.end, b.size, b.alignment));
      if (Bins bins; nb::try_cast(adapter_.attr("pack")(block_tuples), bins)) return bins;
    } catch (const nb::python_error& error) {
      message = error.what();
    }
    throw Error(ErrorCode::backend, "memory strategy \"" + name_ + "\" failed: " + message);
  }

  nb::handle adapter_;
  std::string name_;
  BinAxes axes_;
};

}  // namespace

std::shared_ptr<const MemoryStrategy> to_memory_strategy(nb::handle strategy) {
  if (nb::isinstance<nb::str>(strategy)) return make_memory_strategy(to_string_view(strategy, "memory_strategy"));
  return std::make_shared<PythonStrategy>(strategy);
}

}  // namespace intarsia::python
