#include "import/onnx/converter_registry.h"

namespace intarsia::onnx {

OpConverters get_unsupported_converters() {
  constexpr std::string_view images = "image decoding is not supported; decode images before inference";
  constexpr std::string_view optionals = "optionals are not supported";
  constexpr std::string_view sequences = "sequences are not supported";
  constexpr std::string_view strings = "strings are not supported";
  constexpr std::string_view training = "training is not supported";
  static constexpr OpConverter converters[] = {
      {"ConcatFromSequence", nullptr, sequences},
      {"ImageDecoder", nullptr, images},
      {"Optional", nullptr, optionals},
      {"RegexFullMatch", nullptr, strings},
      {"SequenceAt", nullptr, sequences},
      {"SequenceConstruct", nullptr, sequences},
      {"SequenceEmpty", nullptr, sequences},
      {"SequenceErase", nullptr, sequences},
      {"SequenceInsert", nullptr, sequences},
      {"SequenceLength", nullptr, sequences},
      {"SequenceMap", nullptr, sequences},
      {"SplitToSequence", nullptr, sequences},
      {"StringConcat", nullptr, strings},
      {"StringNormalizer", nullptr, strings},
      {"StringSplit", nullptr, strings},
      {"ai.onnx.preview.training.Adagrad", nullptr, training},
      {"ai.onnx.preview.training.Adam", nullptr, training},
      {"ai.onnx.preview.training.Gradient", nullptr, training},
      {"ai.onnx.preview.training.Momentum", nullptr, training},
  };
  return converters;
}

}  // namespace intarsia::onnx
