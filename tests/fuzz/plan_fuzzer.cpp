// Fuzzes the CSV parser and the memory strategies. `plan_memory` validates each plan.
#include "fuzzing.h"
#include "io/plan_csv.h"
#include "io/text_encoding.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace intarsia;
  fuzz::ignore_expected_errors([&] {
    const cli::BlockTable table =
        cli::parse_block_table(cli::convert_to_utf8({reinterpret_cast<const char*>(data), size}));
    const auto names = memory_strategy_names();
    try {
      cli::format_plan(table, plan_memory(*make_memory_strategy(names[size % names.size()]), table.blocks).offsets);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::backend) fuzz::report_finding(error.what());
      throw;
    }
  });
  return 0;
}
