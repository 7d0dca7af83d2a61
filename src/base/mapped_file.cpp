#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/checked_math.h"
#include "base/error.h"

namespace intarsia {
namespace {

[[noreturn]] void fail_to_read(const std::string& path, std::string_view reason) {
  fail(ErrorCode::io, "cannot read \"{}\": {}", path, reason);
}

[[noreturn]] void fail_with_errno(const std::string& path) {
  fail_to_read(path, std::generic_category().message(errno));
}

struct RangeDeleter {
  std::shared_ptr<const MappedFile> file;
  std::span<const std::byte> range;
  void operator()(const void* /*data*/) const { file->release(range); }
};

struct ScopedDescriptor {
  int descriptor;
  ~ScopedDescriptor() {
    if (descriptor >= 0) close(descriptor);
  }
};

}  // namespace

std::shared_ptr<const MappedFile> MappedFile::open(const std::string& path) {
  if (path.contains('\0')) fail_to_read(path.substr(0, path.find('\0')), "the path contains a null byte");
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const ScopedDescriptor opened{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  struct stat status = {};
  if (opened.descriptor < 0 || fstat(opened.descriptor, &status) != 0) fail_with_errno(path);
  if (S_ISDIR(status.st_mode)) fail_to_read(path, "the path is a directory; expected a file");
  if (!S_ISREG(status.st_mode)) fail_to_read(path, "the path is not a regular file");

  std::shared_ptr<MappedFile> file(new MappedFile(path));
  file->inode_ = status.st_ino;
  file->changed_ns_ = static_cast<int64_t>(status.st_ctim.tv_sec * uint64_t{1'000'000'000} + status.st_ctim.tv_nsec);
  if (status.st_size == 0) return file;
  void* address = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, opened.descriptor, 0);
  if (address == MAP_FAILED) fail_with_errno(path);
  file->bytes_ = {static_cast<const std::byte*>(address), static_cast<size_t>(status.st_size)};
  return file;
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

void MappedFile::release(std::span<const std::byte> range) const {
  const int64_t page_size = sysconf(_SC_PAGESIZE);
  const int64_t offset = range.data() - bytes_.data();
  const int64_t begin = round_up(offset, page_size);
  const int64_t end = (offset + std::ssize(range)) / page_size * page_size;
  if (begin < end) madvise(const_cast<std::byte*>(bytes_.data()) + begin, end - begin, MADV_DONTNEED);
}

std::shared_ptr<const void> MappedFile::retain_range(std::span<const std::byte> range) const {
  return {range.data(), RangeDeleter{shared_from_this(), range}};
}

const MappedFile* MappedFile::find_retained_file(const std::shared_ptr<const void>& owner) {
  const auto* deleter = std::get_deleter<RangeDeleter>(owner);
  return deleter ? deleter->file.get() : nullptr;
}

}  // namespace intarsia
