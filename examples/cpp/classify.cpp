// Classifies an image with a float32 model: classify MODEL IMAGE [MEAN STDDEV]
#include <intarsia/intarsia.h>

#include <algorithm>
#include <cstdio>

#include "../image/read_image.h"

int main(int argc, char** argv) try {
  if (argc != 3 && argc != 5) throw std::runtime_error("usage: classify MODEL IMAGE [MEAN STDDEV]");
  const float mean = argc == 5 ? std::stof(argv[3]) : 0;
  const float stddev = argc == 5 ? std::stof(argv[4]) : 1;

  const intarsia::Model model = intarsia::Runtime().load(argv[1]);
  const intarsia::TensorInfo& input = model.inputs().at(0);
  intarsia::Shape shape = input.type.shape;
  if (shape.size() != 4) throw std::runtime_error("expected a model with an image input of rank 4");
  shape[0] = 1;  // The batch dimension may be dynamic.

  const auto image = intarsia::TensorHandle::owning({intarsia::DataType::float32, shape});
  if (const char* error_message = read_image(argv[2], shape.data(), mean, stddev, image.values<float>().data())) {
    throw std::runtime_error(std::string(argv[2]) + ": " + error_message);
  }

  const intarsia::Results results = model.run({{input.name, image}});
  const std::span<float> scores = results.at(model.outputs().at(0).name).values<float>();
  if (scores.empty()) throw std::runtime_error("the model's first output is empty");
  const auto best = std::max_element(scores.begin(), scores.end());
  std::printf("class %td, score %.2f\n", best - scores.begin(), *best);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
