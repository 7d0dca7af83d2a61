#include "opencl/device/device_buffer.h"

namespace intarsia::opencl {
namespace {

Owned<cl_mem> retain_buffer(cl_mem buffer) {
  check_status(clRetainMemObject(buffer), "clRetainMemObject");
  return Owned<cl_mem>(buffer);
}

}  // namespace

DeviceBuffer::DeviceBuffer(cl_mem buffer, size_t offset, size_t size)
    : root_offset_(get_info<size_t>(clGetMemObjectInfo, buffer, CL_MEM_OFFSET) + offset) {
  // OpenCL has no sub-buffers of sub-buffers.
  auto* parent = get_info<cl_mem>(clGetMemObjectInfo, buffer, CL_MEM_ASSOCIATED_MEMOBJECT);
  root_ = retain_buffer(parent ? parent : buffer);
  if (size == get_info<size_t>(clGetMemObjectInfo, buffer, CL_MEM_SIZE)) {
    handle_ = retain_buffer(buffer);
  } else {
    const cl_buffer_region region{root_offset_, size};
    handle_.reset(
        call_checked("clCreateSubBuffer", clCreateSubBuffer, root_.get(), 0, CL_BUFFER_CREATE_TYPE_REGION, &region));
  }
}

void DeviceBuffer::defer_status(cl_int status) {
  if (status != CL_SUCCESS) deferred_status_ = status;
}

void DeviceBuffer::check_deferred_status() {
  if (deferred_status_ == CL_SUCCESS) return;
  check_status(deferred_status_.exchange(CL_SUCCESS), "an earlier clEnqueueUnmapMemObject");
}

}  // namespace intarsia::opencl
