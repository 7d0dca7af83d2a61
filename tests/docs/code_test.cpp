// Runs the documentation's C++ examples. An example without a test here is only checked not to throw.
#include <gtest/gtest.h>

#include <fstream>
#include <numeric>

#include "base/limit_tracker.h"
#include "intarsia/intarsia.h"
#include "manual/graph_builder.h"
#include "manual/handles.h"
#include "manual/others.h"
#include "manual/planner.h"
#include "manual/rewrite_pattern.h"
#include "manual/running.h"
#include "passes/pattern_match.h"
#include "passes/rewriter.h"

namespace intarsia {
namespace {

/// Expects the file at `path` to contain each fragment of `text`, in order. Lines of `...` separate the fragments.
void expect_quotation(const char* path, std::string_view text) {
  std::ostringstream file;
  file << std::ifstream(path).rdbuf();
  size_t offset = 0;
  while (!text.empty()) {
    const std::string_view fragment = text.substr(0, text.find("...\n"));
    offset = file.str().find(fragment, offset);
    ASSERT_NE(offset, std::string::npos) << path << " does not contain:\n" << fragment;
    text.remove_prefix(std::min(fragment.size() + 4, text.size()));
  }
}

#include "manual/others.inc"

TEST(Docs, RunningExampleComputesProbabilities) {
#include "manual/running.inc"
  EXPECT_NEAR(std::accumulate(scores.begin(), scores.end(), 0.0), 1, 1e-5);
  EXPECT_TRUE(std::ranges::equal(probabilities, scores));
  EXPECT_TRUE(std::ranges::equal(later.at("probabilities").values<float>(), scores));
  EXPECT_GT(bytes, 0);
}

TEST(Docs, HandleExampleClonesAndImports) {
#include "manual/handles.inc"
  EXPECT_EQ(dense.values<float>()[0], 2);
  EXPECT_EQ(dense.values<float>()[1], 1);
  EXPECT_EQ(view.values<float>().data(), frame.data());
}

TEST(Docs, GraphBuilderExampleComputesOutput) {
#include "manual/graph_builder.inc"
  const float rows[] = {10, 1, 0, 4};
  const Results results = model.run({{"x", ConstTensorHandle::borrow({2, 2}, std::span<const float>(rows))}});
  EXPECT_TRUE(std::ranges::equal(results.at("y").values<float>(), std::vector<float>{3, -1}));
}

TEST(Docs, PlannerExampleFindsOptimalPlan) {
#include "manual/planner.inc"
  EXPECT_TRUE(is_optimal);
  EXPECT_EQ(plan.size, 4096 + 1024);
}

}  // namespace

namespace passes {
namespace {

#include "manual/rewrite_pattern.inc"

TEST(Docs, RewritePatternExampleCancelsNegations) {
  Graph graph;
  Value* x = graph.add_input("x", {DataType::float32, {2}});
  const ops::Unary negation{UnaryKind::neg};
  graph.add_output("y", graph.add(ops::Unary{UnaryKind::abs}, {graph.add(negation, {graph.add(negation, {x})})}));
  LimitTracker limit_tracker({});
  RewriteState state(graph, limit_tracker);
  const RewritePattern patterns[] = {cancel_negations};
  apply_patterns_greedily(state, {}, patterns);
  EXPECT_EQ(get_producer_input(graph.outputs()[0].value), x);
}

}  // namespace
}  // namespace passes
}  // namespace intarsia
