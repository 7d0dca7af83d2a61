#include "opencl/device/program_cache.h"

#include <unistd.h>

#include <cstring>
#include <future>
#include <utility>

#include "base/atomic_file.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/mapped_file.h"
#include "kernel_sources.h"

namespace intarsia::opencl {
namespace {

using Program = Owned<cl_program>;

std::string get_source(KernelFile file) {
  const std::string prelude = std::string(params_source) + common_source;
  switch (file) {
    case KernelFile::attention: return prelude + attention_source;
    case KernelFile::channelwise: return prelude + window_source + channelwise_source;
    case KernelFile::data_movement: return prelude + data_movement_source;
    case KernelFile::elementwise: return prelude + elementwise_source;
    case KernelFile::gemm: return prelude + window_source + gemm_source;
    case KernelFile::pack: return prelude + pack_source;
    case KernelFile::reduce: return prelude + reduce_source;
    case KernelFile::typed_elementwise: return prelude + typed_elementwise_source;
  }
  std::unreachable();
}

Program compile_program(const Device& device, const std::string& source, const char* options) {
  const char* text = source.c_str();
  Program program(
      call_checked("clCreateProgramWithSource", clCreateProgramWithSource, device.context.get(), 1, &text, nullptr));
  const cl_int status = clBuildProgram(program.get(), 1, &device.id, options, nullptr, nullptr);
  if (status != CL_SUCCESS && status != CL_OUT_OF_HOST_MEMORY && status != CL_OUT_OF_RESOURCES) {
    fail(ErrorCode::backend, "clBuildProgram failed on {} with error {}: {} (options: {})", device.name, status,
         get_info_string(clGetProgramBuildInfo, program.get(), device.id, CL_PROGRAM_BUILD_LOG), options);
  }
  check_status(status, "clBuildProgram");
  return program;
}

// A cache file is a checksum followed by the binary, since drivers do not validate binaries.

/// Returns null if the file is missing or corrupt, or if the driver rejects it.
Program read_binary(const Device& device, const std::string& path, const Digest& key, const char* options) {
  if (access(path.c_str(), R_OK) != 0) return nullptr;
  const std::shared_ptr<const MappedFile> file = MappedFile::open(path);
  if (file->bytes().size() <= sizeof(Digest)) return nullptr;
  const std::span<const std::byte> binary = file->bytes().subspan(sizeof(Digest));
  const Digest checksum = Digest(key).add(binary);
  if (std::memcmp(&checksum, file->bytes().data(), sizeof(Digest)) != 0) return nullptr;

  const size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  cl_int status = CL_SUCCESS;
  Program program(clCreateProgramWithBinary(device.context.get(), 1, &device.id, &size, &bytes, nullptr, &status));
  if (status == CL_SUCCESS) status = clBuildProgram(program.get(), 1, &device.id, options, nullptr, nullptr);
  return status == CL_SUCCESS ? std::move(program) : nullptr;
}

void write_binary(cl_program program, const std::string& path, const Digest& key) {
  std::vector<std::byte> binary(get_info<size_t>(clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES));
  if (binary.empty()) return;
  void* data = binary.data();
  check_status(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof(data), static_cast<void*>(&data), nullptr),
               "clGetProgramInfo");
  const Digest checksum = Digest(key).add(binary);
  const std::span<const std::byte> chunks[] = {std::as_bytes(std::span(&checksum, 1)), binary};
  write_file_atomically(path, chunks, "the cache");
}

Program load_program(const Device& device, const ProgramKey& key, const std::string& cache_dir) {
  const std::string source = get_source(key.file);
  const char* options = key.build_options.c_str();
  if (cache_dir.empty()) return compile_program(device, source, options);

  const Digest digest = Digest().add(device.name).add(device.driver).add(options).add(source);
  const std::string path = std::format("{}/{}.opencl", cache_dir, digest.to_hex());
  if (Program cached = read_binary(device, path, digest, options)) return cached;
  Program program = compile_program(device, source, options);
  write_binary(program.get(), path, digest);
  return program;
}

}  // namespace

void ProgramCache::resolve(std::span<const LaunchPtr> launches, const std::string& cache_dir) {
  const std::lock_guard lock(mutex_);
  std::map<ProgramKey, Program>& programs = programs_by_cache_dir_[cache_dir];
  std::map<ProgramKey, std::future<Program>> builds;
  for (const LaunchPtr& launch : launches) {
    const ProgramKey& key = launch->program_key;
    if (programs.contains(key) || builds.contains(key)) continue;
    builds[key] = std::async(std::launch::async, [&] { return load_program(device_, key, cache_dir); });
  }
  for (auto& [key, build] : builds) programs.emplace(key, build.get());
  for (const LaunchPtr& launch : launches) launch->program = programs.at(launch->program_key).get();
}

}  // namespace intarsia::opencl
