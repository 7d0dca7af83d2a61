#pragma once

#include <concepts>

#include "base/layout.h"
#include "intarsia/attribute.h"
#include "ir/op_inputs.h"

namespace intarsia {

class Graph;

/// An operator is a plain struct of its attributes, with:
///
///   static constexpr std::string_view name;     or `std::string_view name() const`, when one struct is a family
///   Types infer(const Inputs&) const;           validates inputs and returns the output types; dims may be free_dim
///
/// and one of these, its reference kernel, which is also used for constant folding, as fallback and as test oracle:
///
///   void evaluate(const Inputs&, Outputs) const;
///   Layout view(const Inputs&, const Layout& input, size_t output) const;
///       Each output only selects or reorders elements of input 0, whose layout is `input`. Returns the layout of the
///       output's elements, in row-major order, with any shape of the right element count. Values of the other inputs
///       are known. Backends implement it without a copy.
///   std::vector<TensorPtr> compute(const Inputs&) const;
///       For data-dependent output shapes.
///
/// An operator that only a backend or the runtime can run has none of the three. Optional members:
///
///   Attributes attributes() const;              for printing and for plug-ins
///   bool operator==(const T&) const;            enables common subexpression elimination
///   Types infer_unranked(const Inputs&) const;  called instead of `infer` while an input is unranked; by default
///                                               there is one unranked output of input 0's element type
///   std::vector<std::shared_ptr<Graph>> subgraphs() const;
///   static constexpr bool reads_types_only = true;   `evaluate` reads no input's value (Shape)
///   static constexpr bool is_random = true;          excluded from constant folding and CSE
///
/// An operator computes on raw values and ignores quantization parameters, unless documented otherwise.
template <typename T>
concept Operator = requires(const T& op, const Inputs& inputs) {
  { op.infer(inputs) } -> std::same_as<Types>;
};

/// A type-erased operator with value semantics. Immutable and cheap to copy.
class Op {
 public:
  template <typename T>
    requires(!std::same_as<T, Op> && Operator<T>)
  Op(T op) : vtable_(&vtable_for<T>), state_(new T(std::move(op)), vtable_->destroy) {}

  /// The operator's struct if it is a T, or null.
  template <Operator T>
  const T* as() const {
    return vtable_ == &vtable_for<T> ? static_cast<const T*>(state_.get()) : nullptr;
  }

  std::string_view name() const { return vtable_->name(state_.get()); }
  Attributes attributes() const;
  std::vector<std::shared_ptr<Graph>> subgraphs() const;

  bool is_view() const { return vtable_->view != nullptr; }
  bool has_dynamic_shape() const { return vtable_->compute != nullptr; }
  bool can_evaluate() const { return vtable_->evaluate != nullptr || is_view() || has_dynamic_shape(); }
  bool reads_types_only() const { return vtable_->reads_types_only; }
  bool is_random() const { return vtable_->is_random; }

  Types infer(const Inputs& inputs) const;
  /// Writes `outputs`, which have the inferred types. Requires `can_evaluate() && !has_dynamic_shape()`. The reference
  /// kernel is skipped if every output is empty.
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Layout view(const Inputs& inputs, const Layout& input, size_t output) const;
  /// Infers the types, allocates the outputs and evaluates. Requires `can_evaluate()`.
  std::vector<TensorPtr> compute(const Inputs& inputs) const;

  /// True only if the operators are known to be equivalent.
  bool operator==(const Op& other) const;

 private:
  struct VTable {
    void (*destroy)(const void*);
    std::string_view (*name)(const void*);
    Types (*infer)(const void*, const Inputs&);
    Types (*infer_unranked)(const void*, const Inputs&);
    void (*evaluate)(const void*, const Inputs&, Outputs);
    Layout (*view)(const void*, const Inputs&, const Layout&, size_t);
    std::vector<TensorPtr> (*compute)(const void*, const Inputs&);
    Attributes (*attributes)(const void*);
    std::vector<std::shared_ptr<Graph>> (*subgraphs)(const void*);
    bool (*equal)(const void*, const void*);
    bool reads_types_only;
    bool is_random;
  };

  template <typename T, auto Member, typename... Args>
  static auto call_member(const void* op, Args... args) {
    return (static_cast<const T*>(op)->*Member)(args...);
  }

  template <typename T>
  static constexpr VTable make_vtable() {
    VTable vtable{};
    vtable.destroy = [](const void* op) { delete static_cast<const T*>(op); };
    if constexpr (std::is_member_function_pointer_v<decltype(&T::name)>) {
      vtable.name = call_member<T, &T::name>;
    } else {
      vtable.name = [](const void*) { return T::name; };
    }
    vtable.infer = call_member<T, &T::infer, const Inputs&>;
    if constexpr (requires { &T::infer_unranked; })
      vtable.infer_unranked = call_member<T, &T::infer_unranked, const Inputs&>;
    if constexpr (requires { &T::evaluate; }) vtable.evaluate = call_member<T, &T::evaluate, const Inputs&, Outputs>;
    if constexpr (requires { &T::view; }) vtable.view = call_member<T, &T::view, const Inputs&, const Layout&, size_t>;
    if constexpr (requires { &T::compute; }) vtable.compute = call_member<T, &T::compute, const Inputs&>;
    if constexpr (requires { &T::attributes; }) vtable.attributes = call_member<T, &T::attributes>;
    if constexpr (requires { &T::subgraphs; }) vtable.subgraphs = call_member<T, &T::subgraphs>;
    if constexpr (requires(const T& op) { op.operator==(op); }) {
      vtable.equal = [](const void* a, const void* b) {
        return *static_cast<const T*>(a) == *static_cast<const T*>(b);
      };
    }
    vtable.reads_types_only = requires { T::reads_types_only; };
    vtable.is_random = requires { T::is_random; };
    return vtable;
  }

  template <typename T>
  static constexpr VTable vtable_for = make_vtable<T>();

  const VTable* vtable_;
  std::shared_ptr<const void> state_;
};

}  // namespace intarsia
