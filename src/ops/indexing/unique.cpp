#include "ops/indexing/unique.h"

#include <map>

#include "ops/indexing/gather.h"
#include "ops/support/element_iteration.h"
#include "ops/support/operand_checks.h"

namespace intarsia::ops {

Types Unique::infer(const Inputs& inputs) const {
  const TensorType& x = inputs.type(0);
  Shape shape = axis ? x.shape : Shape{compute_dim_product(x.shape)};
  int64_t& dim_size = shape[normalize_axis(axis.value_or(0), std::ssize(shape))];
  const TensorType inverse{DataType::int64, {dim_size}};
  const TensorType per_group_type{DataType::int64, {free_dim}};
  dim_size = free_dim;
  return {make_rearranged_type(x, std::move(shape)), per_group_type, inverse, per_group_type};
}

Types Unique::infer_unranked(const Inputs& inputs) const {
  const TensorType list{DataType::int64, {free_dim}};
  return {make_rearranged_type_with_rank(inputs.type(0), axis ? free_dim : 1), list, list, list};
}

std::vector<TensorPtr> Unique::compute(const Inputs& inputs) const {
  const TensorType type = make_rearranged_type(inputs.type(0), axis ? inputs.shape(0) : Shape{inputs[0].size()});
  const ConstTensorRef x(type, inputs[0].data());
  const AxisDecomposition from(type.shape, axis.value_or(0));

  // Groups of equal slices are numbered in order of first occurrence.
  std::map<std::vector<int64_t>, int64_t> groups;
  std::vector<int64_t> inverse(from.axis_size);
  for (int64_t index = 0; index < from.axis_size; ++index) {
    std::vector<int64_t> keys;
    from.for_each_outer_inner([&](int64_t o, int64_t i) { keys.push_back(compute_sort_key(x, from.at(o, index, i))); });
    inverse[index] = groups.try_emplace(std::move(keys), std::ssize(groups)).first->second;
  }
  std::vector<int64_t> output_indices(groups.size());
  for (int64_t next_index = 0; const auto& [keys, group] : groups)
    output_indices[group] = sorted ? next_index++ : group;

  std::vector<int64_t> first_indices(groups.size());
  std::vector<int64_t> counts(groups.size());
  for (int64_t index = 0; index < from.axis_size; ++index) {
    inverse[index] = output_indices[inverse[index]];
    if (counts[inverse[index]]++ == 0) first_indices[inverse[index]] = index;
  }
  const TensorPtr indices = Tensor::make_index_vector(first_indices);
  const Operand operands[] = {{&type, x.data()}, {&indices->type(), indices->ref().data()}};
  return {Op(Gather{axis.value_or(0)}).compute(Inputs(operands))[0], indices, Tensor::make_index_vector(inverse),
          Tensor::make_index_vector(counts)};
}

Attributes Unique::attributes() const {
  Attributes attributes = {{"sorted", int64_t{sorted}}};
  if (axis) attributes.push_back({"axis", *axis});
  return attributes;
}

}  // namespace intarsia::ops
