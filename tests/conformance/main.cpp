#include <cstdio>

#include "conformance.h"

namespace intarsia::conformance {
namespace {
const char* plugin_path = nullptr;
}

Runtime make_runtime() { return Runtime({.threads = 1, .plugins = {plugin_path}}); }

std::string get_plugin_id(const Runtime& runtime) {
  const std::vector<std::string> ids = runtime.backends();
  return *std::find_if(ids.begin(), ids.end(), [](const std::string& id) { return id != "cpu" && id != "reference"; });
}

}  // namespace intarsia::conformance

int main(int argc, char** argv) {
  if (argc < 2 || argv[1][0] == '-') {
    std::fputs("usage: conformance_test PLUGIN.so [--gtest_filter=...]\n", stderr);
    return 2;
  }
  unsetenv("INTARSIA_PLUGIN_PATH");
  intarsia::conformance::plugin_path = argv[1];
  try {
    testing::InitGoogleTest(&argc, argv);  // Loads the plug-in to query which graphs it supports.
  } catch (const intarsia::Error& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
  return RUN_ALL_TESTS();
}
