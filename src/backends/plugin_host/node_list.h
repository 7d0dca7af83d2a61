#pragma once

#include "backends/interface/program_builder.h"
#include "intarsia/plugin.h"

namespace intarsia::plugin {

/// Nodes converted to the plug-in ABI. References the types and constant data of the added nodes without copying them.
class NodeList {
 public:
  /// Uses the graph's inferred types.
  void add(const Node& node);
  /// Uses the static types of `program`.
  void add(const ShapedNode& node, const ProgramBuilder& program);
  void add(uint32_t id, const Op& op, std::vector<IntarsiaPluginTensor> inputs,
           std::vector<IntarsiaPluginTensor> outputs);

  const IntarsiaPluginNode* data() const { return nodes_.data(); }
  size_t size() const { return nodes_.size(); }

 private:
  struct NodeStorage {
    std::string op;
    std::string domain;
    Attributes attributes;
    std::vector<IntarsiaPluginAttribute> attribute_views;
    std::vector<std::vector<const char*>> strings;
    std::vector<IntarsiaPluginTensor> inputs;
    std::vector<IntarsiaPluginTensor> outputs;
  };

  std::vector<IntarsiaPluginNode> nodes_;
  std::deque<NodeStorage> node_storage_;
};

IntarsiaPluginTensor describe_tensor(uint32_t id, Operand operand);

}  // namespace intarsia::plugin
