#include "runtime/execute/io_binding.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/checked_math.h"
#include "base/error.h"
#include "base/strided_copy.h"
#include "runtime/execute/io_validation.h"

namespace intarsia::runtime {
namespace {

/// The same file or device buffer may have been imported twice.
bool overlaps_in_source(MemorySource source, const ExternalTensor& a, const ExternalTensor& b) {
  const std::optional<ExternalMemory> memory_a = a.storage->exported(source);
  const std::optional<ExternalMemory> memory_b = b.storage->exported(source);
  if (!memory_a || !memory_b) return false;
  const size_t start_a = memory_a->offset + a.offset;
  const size_t start_b = memory_b->offset + b.offset;
  if (start_a >= start_b + b.byte_extent || start_b >= start_a + a.byte_extent) return false;
  if (source == MemorySource::device) return memory_a->address == memory_b->address;
  struct stat status_a{};
  struct stat status_b{};
  if (fstat(memory_a->descriptor, &status_a) != 0 || fstat(memory_b->descriptor, &status_b) != 0) return true;
  return status_a.st_dev == status_b.st_dev && status_a.st_ino == status_b.st_ino;
}

}  // namespace

void record_io_copy(const RunOptions& options, std::string_view role, std::string_view name, size_t bytes,
                    std::string_view reason) {
  INTARSIA_REQUIRE(options.zero_copy == ZeroCopy::prefer, "{} \"{}\" cannot be used without a copy: {}", role, name,
                   reason);
  if (options.report) options.report->copies.push_back({std::string(name), bytes, std::string(reason)});
}

bool IoBinder::BoundTensor::overlaps(const BoundTensor& other) const {
  if (!is_bound || !other.is_bound || bytes == 0 || other.bytes == 0) return false;
  if (low && other.low) return low < other.high && other.low < high;
  const ExternalTensor& a = external;
  const ExternalTensor& b = other.external;
  if (!a.storage || !b.storage) return false;
  if (a.storage != b.storage) {
    return overlaps_in_source(MemorySource::file_descriptor, a, b) || overlaps_in_source(MemorySource::device, a, b);
  }
  return a.offset < b.offset + b.byte_extent && b.offset < a.offset + a.byte_extent;
}

const char* IoBinder::BoundTensor::get_copy_reason() const {
  if (bytes == 0) return nullptr;
  if (!is_row_major(view.shape, view.byte_strides, size_of(view.dtype))) return "the tensor is not contiguous";
  const uintptr_t address = view.data ? reinterpret_cast<uintptr_t>(view.data) : external.offset;
  return (address & (size_of(view.dtype) - 1)) != 0 ? "the tensor is not aligned to its element size" : nullptr;
}

IoBinder::IoBinder(const CompiledModel& model, std::vector<TensorSlot>& slots)
    : model_(model),
      slots_(slots),
      first_output_(model.inputs().size()),
      bound_tensors_(model.inputs().size() + model.outputs().size()) {}

const TensorInfo& IoBinder::get_io_info(SlotId slot) const {
  return is_output(slot) ? model_.outputs()[slot - first_output_] : model_.inputs()[slot];
}

void IoBinder::clear_bindings() {
  for (SlotId slot = 0; slot < bound_tensors_.size(); ++slot) {
    bound_tensors_[slot].is_bound = bound_tensors_[slot].is_staged = false;
    bound_tensors_[slot].storage.reset();
    slots_[slot].data = nullptr;
  }
}

void IoBinder::begin_run(std::span<const InputBinding> inputs, std::span<const OutputBinding> outputs,
                         const RunOptions& options, const Storage* arena) {
  options_ = &options;
  clear_bindings();
  for (size_t i = 0; i < inputs.size(); ++i) {
    add_binding(find_io_index(model_.inputs(), inputs[i].port, "input", i), inputs[i]);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    add_binding(first_output_ + find_io_index(model_.outputs(), outputs[i].port, "output", i), outputs[i]);
  }
  for (SlotId slot = 0; slot < bound_tensors_.size(); ++slot) {
    const BoundTensor& bound = bound_tensors_[slot];
    if (arena && bound.is_bound && bound.low) {
      INTARSIA_REQUIRE(bound.high <= arena->host_address() || bound.low >= arena->host_address() + arena->size(),
                       "{} \"{}\" overlaps the working memory's arena", get_role(slot), get_io_info(slot).name);
    }
    if (!is_output(slot)) {
      bind_input_slot(slot);
    } else if (bound.is_bound) {
      bind_output_slot(slot);
    }
  }
}

template <typename Binding>
void IoBinder::add_binding(SlotId slot, const Binding& binding) {
  BoundTensor& bound = bound_tensors_[slot];
  INTARSIA_REQUIRE(!bound.is_bound, "{} \"{}\" is specified twice", get_role(slot), get_io_info(slot).name);
  bound.external = {};
  if (binding.handle) {
    read_handle(slot, *binding.handle, bound);
  } else if (binding.imported.value != 0) {
    const Import& imported = *find_import(binding.imported);
    INTARSIA_REQUIRE(imported.slot == slot, R"({} "{}": that buffer was imported for {} "{}")", get_role(slot),
                     get_io_info(slot).name, get_role(imported.slot), get_io_info(imported.slot).name);
    read_handle(slot, imported.buffer, bound);
  } else {
    const auto& view = binding.view;
    auto* data = const_cast<std::byte*>(static_cast<const std::byte*>(view.data));
    bound.view = {view.dtype, view.shape, data, view.byte_strides};
  }
  validate_binding(slot, bound);
  bound.is_bound = true;
}

void IoBinder::read_handle(SlotId slot, const ConstTensorHandle& handle, BoundTensor& bound) const {
  INTARSIA_REQUIRE(handle && handle.has_memory(), "{} \"{}\": the handle has no memory; allocate or import first",
                   get_role(slot), get_io_info(slot).name);
  bound.view = {handle.dtype(), handle.shape(), const_cast<std::byte*>(handle.host_address()), handle.byte_strides()};
  if (!handle.storage()) return;
  bound.external = {handle.storage().get(), handle.factory().get(), handle.storage_offset(), handle.byte_extent(),
                    is_output(slot) ? Access::write : Access::read};
  bound.storage = handle.storage();
}

/// Validates a binding's type and strides, and computes its address range.
void IoBinder::validate_binding(SlotId slot, BoundTensor& bound) const {
  const HostView<std::byte>& view = bound.view;
  // An output is validated later against the inferred shape, since model files may declare incorrect output shapes.
  const auto validate = is_output(slot) ? validate_size : validate_type;
  bound.bytes = validate(get_io_info(slot), view.dtype, view.shape, get_role(slot));
  INTARSIA_REQUIRE(view.byte_strides.empty() || view.byte_strides.size() == view.shape.size(),
                   "{} \"{}\" has {} axes and {} strides", get_role(slot), get_io_info(slot).name, view.shape.size(),
                   view.byte_strides.size());
  bound.low = bound.high = nullptr;
  if (bound.bytes == 0) return;
  INTARSIA_REQUIRE(view.data || bound.external.storage, "{} \"{}\": the data pointer is null", get_role(slot),
                   get_io_info(slot).name);
  int64_t min_offset = 0;
  auto end_offset = static_cast<int64_t>(view.byte_strides.empty() ? bound.bytes : size_of(view.dtype));
  for (size_t axis = 0; axis < view.byte_strides.size(); ++axis) {
    const int64_t span = checked_mul(view.byte_strides[axis], view.shape[axis] - 1);
    int64_t& bound_offset = span < 0 ? min_offset : end_offset;
    bound_offset = checked_add(bound_offset, span);
    INTARSIA_REQUIRE(!is_output(slot) || span != 0 || view.shape[axis] == 1,
                     "output \"{}\" has a stride of zero, so its elements overlap", get_io_info(slot).name);
  }
  if (!view.data) return;
  bound.low = view.data + min_offset;
  bound.high = view.data + end_offset;
}

void IoBinder::bind_input_slot(SlotId slot) {
  BoundTensor& bound = bound_tensors_[slot];
  INTARSIA_REQUIRE(bound.is_bound, "input \"{}\" is missing; expected {}", get_io_info(slot).name,
                   format_declared_type(get_io_info(slot)));
  slots_[slot].shape.assign(bound.view.shape.begin(), bound.view.shape.end());
  if (const char* copy_reason = bound.get_copy_reason()) {
    use_staging_buffer(slot, copy_reason);
    copy_strided_tensor(bound.view.shape, size_of(bound.view.dtype), bound.host_address(), bound.view.byte_strides,
                        slots_[slot].data, {});
  } else {
    use_in_place(slot);
  }
}

/// Stages an output that overlaps an input, since any step may still read the input.
void IoBinder::bind_output_slot(SlotId slot) {
  const BoundTensor& bound = bound_tensors_[slot];
  for (SlotId other = first_output_; other < slot; ++other) {
    INTARSIA_REQUIRE(!bound.overlaps(bound_tensors_[other]), R"(outputs "{}" and "{}" overlap in memory)",
                     get_io_info(other).name, get_io_info(slot).name);
  }
  if (const char* copy_reason = bound.get_copy_reason()) return use_staging_buffer(slot, copy_reason);
  for (SlotId input = 0; input < first_output_; ++input) {
    if (!bound_tensors_[input].is_staged && bound.overlaps(bound_tensors_[input])) {
      return use_staging_buffer(slot, "the tensor overlaps an input");
    }
  }
  use_in_place(slot);
}

void IoBinder::use_staging_buffer(SlotId slot, std::string_view reason) {
  record_io_copy(*options_, get_role(slot), get_io_info(slot).name, bound_tensors_[slot].bytes, reason);
  slots_[slot].use_owned_storage(model_.slot_factory(), bound_tensors_[slot].bytes);
  bound_tensors_[slot].is_staged = true;
}

void IoBinder::use_in_place(SlotId slot) {
  BoundTensor& bound = bound_tensors_[slot];
  slots_[slot].set_data(bound.view.data, bound.bytes);
  if (bound.external.storage) slots_[slot].external = &bound.external;
}

void IoBinder::prepare_output(size_t output_index, const TensorType& type, size_t bytes) {
  const SlotId slot = first_output_ + output_index;
  const BoundTensor& bound = bound_tensors_[slot];
  const std::string& name = get_io_info(slot).name;
  if (bound.is_bound) {
    INTARSIA_REQUIRE(bound.view.dtype == type.dtype && std::ranges::equal(bound.view.shape, type.shape),
                     "output \"{}\": expected {}, got {}{}", name, to_string(type), name_of(bound.view.dtype),
                     to_string(bound.view.shape));
  } else if (options_->allocator) {
    const void* data = options_->allocator->allocate(output_index, type);
    if (!data && bytes > 0) fail(ErrorCode::resource_exhausted, "output \"{}\": the allocator returned null", name);
    INTARSIA_REQUIRE((reinterpret_cast<uintptr_t>(data) & (size_of(type.dtype) - 1)) == 0,
                     "output \"{}\": the allocator's memory is not aligned to the element size", name);
    slots_[slot].set_data(static_cast<const std::byte*>(data), bytes);
  } else {
    const TensorHandle& result = results_.insert_or_assign(name, TensorHandle::owning(type)).first->second;
    slots_[slot].set_data(result.host_address(), bytes);
    bound_tensors_[slot].storage = result.storage();
    bound_tensors_[slot].external = {};
  }
}

Results IoBinder::collect_outputs() {
  for (SlotId slot = first_output_; slot < bound_tensors_.size(); ++slot) {
    BoundTensor& bound = bound_tensors_[slot];
    if (bound.is_staged) {
      copy_strided_tensor(bound.view.shape, size_of(bound.view.dtype), slots_[slot].data, {}, bound.host_address(),
                          bound.view.byte_strides);
    }
  }
  return std::move(results_);
}

void IoBinder::end_run() noexcept {
  results_.clear();
  for (SlotId slot = 0; slot < bound_tensors_.size(); ++slot) {
    bound_tensors_[slot].external.unmap();
    slots_[slot].external = nullptr;
    // The storage may be freed at any time; `get_storage` detects that.
    if (!bound_tensors_[slot].is_staged && !bound_tensors_[slot].storage.expired()) slots_[slot].data = nullptr;
  }
}

std::pair<std::shared_ptr<Storage>, size_t> IoBinder::get_storage(SlotId slot) const {
  if (slot >= bound_tensors_.size() || bound_tensors_[slot].is_staged) return {};
  return {bound_tensors_[slot].storage.lock(), bound_tensors_[slot].external.offset};
}

ImportId IoBinder::import_input(const PortKey& key, ConstTensorHandle buffer) {
  return add_import(find_io_index(model_.inputs(), key, "input"), std::move(buffer));
}

ImportId IoBinder::import_output(const PortKey& key, TensorHandle buffer) {
  return add_import(first_output_ + find_io_index(model_.outputs(), key, "output"), std::move(buffer));
}

ImportId IoBinder::add_import(SlotId slot, ConstTensorHandle buffer) {
  BoundTensor bound;
  read_handle(slot, buffer, bound);
  validate_binding(slot, bound);
  if (is_output(slot)) {
    const TensorInfo inferred{get_io_info(slot).name, model_.graph().outputs()[slot - first_output_].value->type};
    validate_type(inferred, buffer.dtype(), buffer.shape(), "output");
  }
  if (const char* copy_reason = bound.get_copy_reason()) {
    record_io_copy({.zero_copy = ZeroCopy::require}, get_role(slot), get_io_info(slot).name, bound.bytes, copy_reason);
  }
  imports_.push_back({model_.create_import_id(), slot, std::move(buffer)});
  return {imports_.back().id};
}

void IoBinder::clear_import(ImportId id) { imports_.erase(find_import(id)); }

std::vector<IoBinder::Import>::iterator IoBinder::find_import(ImportId id) {
  const auto found = std::ranges::find(imports_, id.value, &Import::id);
  INTARSIA_REQUIRE(found != imports_.end(), "import id {} does not belong to this working memory or has been cleared",
                   id.value);
  return found;
}

}  // namespace intarsia::runtime
