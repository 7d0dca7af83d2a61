#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>

#include "intarsia/attribute.h"
#include "intarsia/limits.h"
#include "intarsia/types.h"

/// The messages of onnx.proto, with the fields that inference needs. Every string_view points into the file.
namespace intarsia::onnx {

struct GraphProto;

/// A TensorProto or SparseTensorProto, decoded lazily on first use.
struct EncodedTensor {
  std::string_view message;
  bool sparse = false;
};

struct AttributeProto {
  std::string_view name;
  std::string_view reference;  ///< ref_attr_name: in a function body, the calling node's attribute to use.
  std::optional<Attribute::Value> value;
  std::optional<EncodedTensor> tensor;
  std::shared_ptr<const GraphProto> graph;
};

struct NodeProto {
  std::string_view name;
  std::string_view domain;  ///< Empty for the default domain, including "ai.onnx".
  std::string_view type;
  std::string_view overload;
  std::vector<std::string_view> inputs;  ///< An omitted input or output has an empty name.
  std::vector<std::string_view> outputs;
  std::vector<AttributeProto> attributes;

  /// The node's inputs and the names that its subgraphs capture.
  std::vector<std::string_view> dependencies() const;
};

struct ValueInfo {
  std::string_view name;
  std::string_view container;  ///< "sequence", "map" and so on. Empty for a tensor.
  int64_t element_type = 0;    ///< A TensorProto.DataType, or 0 if unspecified.
  std::optional<Shape> shape;
  std::vector<std::string> dim_names;  ///< Empty, or one per axis.
};

struct GraphProto {
  std::vector<NodeProto> nodes;
  std::vector<std::pair<std::string_view, EncodedTensor>> initializers;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  std::vector<ValueInfo> value_infos;
  std::vector<std::string_view> captures;  ///< Outer-scope names that the graph uses.
};

/// Opset versions by domain.
using Opsets = std::map<std::string_view, int64_t>;

struct FunctionProto {
  GraphProto body;
  std::vector<AttributeProto> defaults;
  Opsets opsets;
};

struct ModelProto {
  GraphProto graph;
  Opsets opsets;
  std::map<std::array<std::string_view, 3>, FunctionProto> functions;  ///< By domain, name and overload.

  /// Returns the model-local function that `node` calls, or null.
  const FunctionProto* find_function(const NodeProto& node) const;
};

/// Throws ErrorCode::invalid_model if the message is malformed, or has no graph or no opsets.
ModelProto decode_model(std::string_view message, const Limits& limits);

}  // namespace intarsia::onnx
