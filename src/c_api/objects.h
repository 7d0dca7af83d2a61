#pragma once

#include "intarsia/c_api.h"
#include "intarsia/model.h"

// Definitions of the C API's opaque types that several files use.

struct IntarsiaModel {
  explicit IntarsiaModel(intarsia::Model loaded);
  IntarsiaModel(const IntarsiaModel&) = delete;
  IntarsiaModel& operator=(const IntarsiaModel&) = delete;

  intarsia::Model model;
  IntarsiaModelInfo info{};
  std::vector<IntarsiaTensorInfo> ports;  // The inputs and then the outputs.
  std::vector<std::vector<const char*>> dim_names;
};

struct IntarsiaMemory {
  intarsia::WorkingMemory memory;
};
