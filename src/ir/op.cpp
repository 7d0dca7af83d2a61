#include "ir/op.h"

#include <algorithm>

#include "base/error.h"

namespace intarsia {

Attributes Op::attributes() const { return vtable_->attributes ? vtable_->attributes(state_.get()) : Attributes{}; }

std::vector<std::shared_ptr<Graph>> Op::subgraphs() const {
  if (!vtable_->subgraphs) return {};
  return vtable_->subgraphs(state_.get());
}

Types Op::infer(const Inputs& inputs) const {
  const auto is_unranked = [](const Operand& operand) { return operand.type && !operand.type->has_rank; };
  if (std::ranges::none_of(inputs.operands(), is_unranked)) return vtable_->infer(state_.get(), inputs);
  if (vtable_->infer_unranked) return vtable_->infer_unranked(state_.get(), inputs);
  return {TensorType::unranked(inputs.dtype(0))};
}

void Op::evaluate(const Inputs& inputs, Outputs outputs) const {
  if (std::ranges::all_of(outputs, [](TensorRef output) { return output.size() == 0; })) return;
  if (vtable_->evaluate) return vtable_->evaluate(state_.get(), inputs, outputs);
  if (!is_view()) fail(ErrorCode::internal, "{} has no reference kernel", name());
  const ConstTensorRef input = inputs[0];
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].size() == 0) continue;
    const Layout selected = view(inputs, Layout::make_dense(input.shape()), i);
    copy_elements(input.data(), selected, outputs[i].data(), Layout::make_dense(selected.shape),
                  size_of(input.dtype()));
  }
}

Layout Op::view(const Inputs& inputs, const Layout& input, size_t output) const {
  return vtable_->view(state_.get(), inputs, input, output);
}

std::vector<TensorPtr> Op::compute(const Inputs& inputs) const {
  Types types = infer(inputs);
  if (has_dynamic_shape()) return vtable_->compute(state_.get(), inputs);
  std::vector<TensorPtr> results;
  std::vector<TensorRef> outputs;
  for (TensorType& type : types) {
    auto tensor = Tensor::allocate(std::move(type));
    outputs.push_back(tensor->mutable_ref());
    results.push_back(std::move(tensor));
  }
  evaluate(inputs, outputs);
  return results;
}

bool Op::operator==(const Op& other) const {
  return vtable_ == other.vtable_ && vtable_->equal && !is_random() && vtable_->equal(state_.get(), other.state_.get());
}

}  // namespace intarsia
