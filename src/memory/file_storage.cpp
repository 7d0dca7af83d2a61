#include "memory/file_storage.h"

#include <fcntl.h>
#include <linux/dma-buf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/error.h"

namespace intarsia {
namespace {

[[noreturn]] void fail_on_descriptor(int descriptor, std::string_view action) {
  const int error = errno;
  fail(ErrorCode::io, "cannot {} file descriptor {}: {}", action, descriptor, std::generic_category().message(error));
}

class FileStorage final : public Storage {
 public:
  explicit FileStorage(const ExternalMemory& memory)
      : Storage(memory.size, nullptr), memory_(memory), page_offset_(memory.offset % sysconf(_SC_PAGESIZE)) {
    memory_.descriptor = -1;
  }

  ~FileStorage() override {
    if (pages_ != MAP_FAILED) munmap(pages_, page_offset_ + size());
    if (memory_.descriptor >= 0) close(memory_.descriptor);
  }

  void open(int descriptor) {
    struct stat status{};
    if (fstat(descriptor, &status) != 0) fail_on_descriptor(descriptor, "use");
    // Touching a page past the end would raise SIGBUS.
    const auto length = static_cast<size_t>(status.st_size);
    INTARSIA_REQUIRE(memory_.offset <= length && size() <= length - memory_.offset,
                     "cannot import {} bytes at offset {}: file descriptor {} has only {} bytes", size(),
                     memory_.offset, descriptor, length);
    memory_.descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (memory_.descriptor < 0) fail_on_descriptor(descriptor, "duplicate");
    if (size() == 0) return;
    const int protection = memory_.read_only ? PROT_READ : PROT_READ | PROT_WRITE;
    pages_ = mmap(nullptr, page_offset_ + size(), protection, MAP_SHARED, descriptor, memory_.offset - page_offset_);
    if (pages_ == MAP_FAILED) fail_on_descriptor(descriptor, memory_.read_only ? "map" : "map for writing");
    // Only a dma-buf supports this ioctl. Any other file is coherent without it.
    is_dma_buf_ = sync(DMA_BUF_SYNC_START, Access::read) && sync(DMA_BUF_SYNC_END, Access::read);
  }

  std::byte* map(size_t offset, size_t /*size*/, Access access, bool /*blocking*/) override {
    if (is_dma_buf_ && !sync(DMA_BUF_SYNC_START, access)) fail_on_descriptor(memory_.descriptor, "synchronize");
    return static_cast<std::byte*>(pages_) + page_offset_ + offset;
  }

  void unmap(std::byte* /*address*/, Access access) noexcept override {
    if (is_dma_buf_) sync(DMA_BUF_SYNC_END, access);
  }

  std::optional<ExternalMemory> exported(MemorySource source) const override {
    return source == MemorySource::file_descriptor ? std::optional(memory_) : std::nullopt;
  }

 private:
  bool sync(uint64_t sync_flag, Access access) const {
    // Write access implies read access, since unwritten bytes keep their values.
    dma_buf_sync request{sync_flag | (access == Access::read ? DMA_BUF_SYNC_READ : DMA_BUF_SYNC_RW)};
    while (ioctl(memory_.descriptor, DMA_BUF_IOCTL_SYNC, &request) != 0) {
      if (errno != EINTR && errno != EAGAIN) return false;
    }
    return true;
  }

  ExternalMemory memory_;
  size_t page_offset_;  // Offset of the first byte within its page.
  void* pages_ = MAP_FAILED;
  bool is_dma_buf_ = false;
};

}  // namespace

std::shared_ptr<Storage> import_file(const ExternalMemory& memory) {
  auto storage = std::make_shared<FileStorage>(memory);
  storage->open(memory.descriptor);
  return storage;
}

}  // namespace intarsia
