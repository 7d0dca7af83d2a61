#pragma once

/// The whole C++ API.

#include "intarsia/devices.h"
#include "intarsia/graph_builder.h"
#include "intarsia/memory_strategy.h"
#include "intarsia/onnx_tensor.h"
#include "intarsia/runtime.h"
#include "intarsia/tensor_handle_factory.h"
