#include <gtest/gtest.h>

#include <algorithm>

#include "expect_error.h"
#include "small_models.h"

namespace intarsia {
namespace {

/// Loads y = relu(x) + relu(x), and returns the records of the passes.
std::vector<PassRecord> collect_pass_records(LoadOptions options) {
  GraphBuilder graph;
  const auto x = graph.input("x", test::make_float_type({2}));
  graph.output("y", graph.add("Add", {graph.add("Relu", {x}), graph.add("Relu", {x})}));
  std::vector<PassRecord> records;
  options.pass_logger = [&](const PassRecord& record) { records.push_back(record); };
  Runtime().load(std::move(graph), options);
  return records;
}

TEST(Passes, LoggerReceivesNodeCountsOfEachPass) {
  const std::vector<PassRecord> records = collect_pass_records({});
  for (const std::string_view name : get_pass_names()) {
    EXPECT_TRUE(std::ranges::contains(records, name, &PassRecord::name)) << name;
  }
  const auto cse = std::ranges::find(records, "cse", &PassRecord::name);
  ASSERT_NE(cse, records.end());
  EXPECT_EQ(cse->node_count_before, 3U);
  EXPECT_EQ(cse->node_count_after, 2U);
}

TEST(Passes, SkipsEveryOccurrenceOfDisabledPass) {
  const std::vector<PassRecord> records = collect_pass_records({.disabled_passes = {"cse"}});
  ASSERT_FALSE(records.empty());
  EXPECT_FALSE(std::ranges::contains(records, "cse", &PassRecord::name));
  EXPECT_EQ(records.back().node_count_after, 3U);
}

TEST(Passes, RejectsUnknownPassName) {
  EXPECT_ERROR(invalid_argument, "unknown pass \"inline\"; expected one of canonicalize, promote-fp16, cse, ",
               collect_pass_records({.disabled_passes = {"inline"}}));
}

TEST(Passes, FormatsRecord) {
  EXPECT_EQ(to_string(PassRecord{"cse", 1, 3, 2, std::chrono::microseconds(1250)}),
            "  pass cse: 3 -> 2 nodes, 1.250 ms");
}

}  // namespace
}  // namespace intarsia
