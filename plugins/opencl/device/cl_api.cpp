#include "opencl/device/cl_api.h"

#include "base/error.h"

namespace intarsia::opencl {

void check_status(cl_int status, const char* function_name) {
  switch (status) {
    case CL_SUCCESS: return;
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    case CL_OUT_OF_RESOURCES:
    case CL_OUT_OF_HOST_MEMORY:
      fail(ErrorCode::resource_exhausted, "the OpenCL device or its driver ran out of memory in {} (error {})",
           function_name, status);
    default: fail(ErrorCode::backend, "{} failed with OpenCL error {}", function_name, status);
  }
}

}  // namespace intarsia::opencl
