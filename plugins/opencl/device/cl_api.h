#pragma once

#include <CL/cl.h>

#include <memory>
#include <string>

/// Status checks and RAII handles for the OpenCL API.
namespace intarsia::opencl {

/// Throws unless `status` is CL_SUCCESS: ErrorCode::resource_exhausted when out of memory, else ErrorCode::backend.
void check_status(cl_int status, const char* function_name);

/// Calls a function whose last parameter receives its status.
template <typename Function, typename... Args>
auto call_checked(const char* function_name, Function function, Args... args) {
  cl_int status = CL_SUCCESS;
  const auto result = function(args..., &status);
  check_status(status, function_name);
  return result;
}

/// A release fails only for an invalid object or an exhausted driver, and a destructor can handle neither.
struct Release {
  void operator()(cl_context object) const { clReleaseContext(object); }
  void operator()(cl_command_queue object) const { clReleaseCommandQueue(object); }
  void operator()(cl_mem object) const { clReleaseMemObject(object); }
  void operator()(cl_program object) const { clReleaseProgram(object); }
  void operator()(cl_kernel object) const { clReleaseKernel(object); }
};

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

/// Returns one value from a `clGet...Info` function.
template <typename T, typename Function, typename... Args>
T get_info(Function function, Args... args) {
  T value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): some values are handles.
  check_status(function(args..., sizeof(T), static_cast<void*>(&value), nullptr), "clGet*Info");
  return value;
}

template <typename Function, typename... Args>
std::string get_info_string(Function function, Args... args) {
  size_t size = 0;
  check_status(function(args..., 0, nullptr, &size), "clGet*Info");
  std::string text(size, '\0');
  check_status(function(args..., size, text.data(), nullptr), "clGet*Info");
  return text.substr(0, text.find('\0'));
}

}  // namespace intarsia::opencl
