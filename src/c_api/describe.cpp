#include "c_api/arguments.h"
#include "c_api/errors.h"
#include "c_api/objects.h"
#include "intarsia/runtime.h"

namespace intarsia::c_api {
namespace {

/// Fills `dim_names`. The result points into it and into `port`.
IntarsiaTensorInfo describe_port(const TensorInfo& port, std::vector<const char*>& dim_names) {
  const TensorType& type = port.type;
  for (const std::string& name : port.dim_names) dim_names.push_back(name.c_str());
  dim_names.resize(type.shape.size(), "");
  IntarsiaTensorInfo info{.name = port.name.c_str(),
                          .dtype = static_cast<IntarsiaDataType>(type.dtype),
                          .rank = type.has_rank ? type.rank() : -1,
                          .shape = type.shape.data(),
                          .dim_names = dim_names.data()};
  if (const Quantization* quantization = type.quantization.get()) {
    info.scale_count = quantization->scales.size();
    info.scales = quantization->scales.data();
    info.zero_points = quantization->zero_points.data();
    info.quantization_axis = quantization->axis;
  }
  return info;
}

}  // namespace

// Each of these string views covers a whole literal, so it is null-terminated.
extern "C" INTARSIA_API const char* intarsia_version() { return version().data(); }

extern "C" INTARSIA_API const char* intarsia_dtype_name(IntarsiaDataType dtype) {
  return is_dtype(dtype) ? name_of(static_cast<DataType>(dtype)).data() : nullptr;
}

extern "C" INTARSIA_API size_t intarsia_dtype_size(IntarsiaDataType dtype) {
  return is_dtype(dtype) ? size_of(static_cast<DataType>(dtype)) : 0;
}

extern "C" INTARSIA_API const IntarsiaError* intarsia_model_describe(const IntarsiaModel* model,
                                                                     const IntarsiaModelInfo** info) {
  return translate_exceptions([&] {
    const IntarsiaModelInfo*& result = reset_out_parameter(info, "info");
    result = &require_non_null(model, "model")->info;
  });
}

}  // namespace intarsia::c_api

IntarsiaModel::IntarsiaModel(intarsia::Model loaded) : model(std::move(loaded)) {
  const size_t input_count = model.inputs().size();
  const size_t output_count = model.outputs().size();
  dim_names.resize(input_count + output_count);
  for (const auto* infos : {&model.inputs(), &model.outputs()}) {
    for (const auto& port : *infos) ports.push_back(intarsia::c_api::describe_port(port, dim_names[ports.size()]));
  }
  info = {ports.data(), input_count, ports.data() + input_count, output_count, model.has_state()};
}
