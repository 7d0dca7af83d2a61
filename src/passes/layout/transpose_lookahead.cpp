#include "passes/layout/transpose_lookahead.h"

#include "ops/reduction/reduce.h"
#include "ops/shape/concat.h"
#include "ops/shape/pad.h"
#include "ops/vision/resize.h"

namespace intarsia::passes {
namespace {

/// The maximum number of nodes that `has_downstream_transpose` visits.
constexpr size_t max_lookahead_nodes = 16;

}  // namespace

bool has_downstream_transpose(const Node& node, const Integers& cancels) {
  std::vector<const Node*> worklist = {&node};
  for (size_t next = 0; next < worklist.size(); ++next) {
    for (const Value* output : worklist[next]->outputs) {
      size_t user_count = 0;
      for (const Node* user : output->users) {
        if (user_count++ == max_lookahead_nodes) break;
        const Op& op = user->op;
        if (op.as<ops::Transpose>()) {
          if (cancels.empty() || (is_ranked(*user) && get_permutation(*user) == invert_permutation(cancels)))
            return true;
          continue;
        }
        const bool can_sink_through = count_elementwise_operands(*user) > 0 || op.is_view() || op.as<ops::Concat>() ||
                                      op.as<ops::Pad>() || op.as<ops::Resize>() || op.as<ops::Reduce>();
        if (can_sink_through && worklist.size() < max_lookahead_nodes) worklist.push_back(user);
      }
    }
  }
  return false;
}

}  // namespace intarsia::passes
