/* Preloaded, it makes any device report the properties of a discrete GPU, so that PoCL runs the transfers and
 * kernel variants that such a GPU would. It also counts OpenCL calls. */
#define _GNU_SOURCE
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdatomic.h>

#define NEXT(function) ((typeof(&(function)))dlsym(RTLD_NEXT, #function))

/* Tests read these through dlsym. */
atomic_int created_object_count, argument_count, launch_count, synchronization_count;

/* NOLINTBEGIN(readability-identifier-naming) */
cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t size, void* value, size_t* size_out) {
  const cl_int status = NEXT(clGetDeviceInfo)(device, name, size, value, size_out);
  if (status != CL_SUCCESS || !value) return status;
  if (name == CL_DEVICE_HOST_UNIFIED_MEMORY) *(cl_bool*)value = CL_FALSE;
  if (name == CL_DEVICE_MEM_BASE_ADDR_ALIGN) *(cl_uint*)value *= 4;
  if (name == CL_DEVICE_LOCAL_MEM_TYPE) *(cl_uint*)value = CL_LOCAL;
  if (name == CL_DEVICE_LOCAL_MEM_SIZE) *(cl_ulong*)value = 48 << 10;
  if (name == CL_DEVICE_MAX_COMPUTE_UNITS) *(cl_uint*)value = 16;
  return status;
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void* content, cl_int* status) {
  ++created_object_count;
  return NEXT(clCreateBuffer)(context, flags, size, content, status);
}

cl_mem clCreateSubBuffer(cl_mem buffer, cl_mem_flags flags, cl_buffer_create_type type, const void* region,
                         cl_int* status) {
  ++created_object_count;
  return NEXT(clCreateSubBuffer)(buffer, flags, type, region, status);
}

cl_kernel clCreateKernel(cl_program program, const char* name, cl_int* status) {
  ++created_object_count;
  return NEXT(clCreateKernel)(program, name, status);
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device, cl_command_queue_properties properties,
                                      cl_int* status) {
  ++created_object_count;
  return NEXT(clCreateCommandQueue)(context, device, properties, status);
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void* value) {
  ++argument_count;
  return NEXT(clSetKernelArg)(kernel, index, size, value);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t* offset,
                              const size_t* global_size, const size_t* group_size, cl_uint wait_count,
                              const cl_event* wait_list, cl_event* event) {
  ++launch_count;
  created_object_count += event != nullptr;
  return NEXT(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, global_size, group_size, wait_count, wait_list,
                                      event);
}

cl_int clFinish(cl_command_queue queue) {
  ++synchronization_count;
  return NEXT(clFinish)(queue);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool is_blocking, size_t offset, size_t size,
                           void* destination, cl_uint wait_count, const cl_event* wait_list, cl_event* event) {
  synchronization_count += is_blocking;
  return NEXT(clEnqueueReadBuffer)(queue, buffer, is_blocking, offset, size, destination, wait_count, wait_list, event);
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool is_blocking, size_t offset, size_t size,
                            const void* source, cl_uint wait_count, const cl_event* wait_list, cl_event* event) {
  synchronization_count += is_blocking;
  return NEXT(clEnqueueWriteBuffer)(queue, buffer, is_blocking, offset, size, source, wait_count, wait_list, event);
}

void* clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool is_blocking, cl_map_flags flags, size_t offset,
                         size_t size, cl_uint wait_count, const cl_event* wait_list, cl_event* event, cl_int* status) {
  synchronization_count += is_blocking;
  return NEXT(clEnqueueMapBuffer)(queue, buffer, is_blocking, flags, offset, size, wait_count, wait_list, event,
                                  status);
}
/* NOLINTEND(readability-identifier-naming) */
