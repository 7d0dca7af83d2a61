// Runs a model on each frame in a camera's ring of buffers, with no copy or allocation: camera digits.onnx
#include <intarsia/intarsia.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

// Simulates a camera driver that exports dma-bufs and fills them round-robin. Its frames show the digits 0, 1, 4 and 7.
class Camera {
 public:
  static constexpr size_t frame_size = 64 * sizeof(float);

  Camera() {
    for (int& buffer : buffers_) {
      buffer = memfd_create("frame", MFD_CLOEXEC);
      if (ftruncate(buffer, frame_size) != 0) throw std::runtime_error("cannot allocate a frame buffer");
    }
  }
  ~Camera() { std::ranges::for_each(buffers_, close); }

  std::span<const int> buffers() const { return buffers_; }

  // Fills the next buffer and returns its index.
  size_t capture() {
    constexpr uint64_t digits[] = {0x183C242424243C18, 0x1818181818181818, 0x081830647E3C0818, 0x3C0C083E1C101020};
    float frame[64];
    for (int i = 0; i < 64; ++i) frame[i] = digits[count_ % 4] >> (63 - i) & 1 ? 255 : 0;
    const size_t index = count_++ % std::size(buffers_);
    if (pwrite(buffers_[index], frame, frame_size, 0) != frame_size) throw std::runtime_error("cannot write a frame");
    return index;
  }

 private:
  int buffers_[3];
  size_t count_ = 0;
};

int main(int argc, char** argv) try {
  using namespace intarsia;
  if (argc != 2) throw std::runtime_error("usage: camera digits.onnx");
  const Model model = Runtime().load(argv[1]);
  Camera camera;

  // Setup: allocate the working memory, and validate and map each buffer.
  WorkingMemory memory = model.working_memory();
  memory.allocate();
  std::vector<ImportId> frames;
  for (const int descriptor : camera.buffers()) {
    ConstTensorHandle frame(model.inputs().at(0).type);
    frame.import(ExternalMemory::file(descriptor, Camera::frame_size));
    frames.push_back(memory.import_input("image", frame));
  }
  float scores[10];
  const ImportId output =
      memory.import_output("probabilities", TensorHandle::borrow({1, 10}, std::span<float>(scores)));

  // Per frame: pass the import ID of its buffer. With ZeroCopy::require, a copy would be an error.
  for (int frame = 0; frame < 6; ++frame) {
    const size_t buffer = camera.capture();
    model.run({{"image", frames[buffer]}}, {{"probabilities", output}},
              {.memory = &memory, .zero_copy = ZeroCopy::require});
    std::printf("frame %d, in buffer %zu, shows %td\n", frame, buffer, std::ranges::max_element(scores) - scores);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
