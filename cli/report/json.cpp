// All JSON output is built here, so that nlohmann-json is compiled once.
#include "report/json.h"

#include <nlohmann/json.hpp>

#include <format>

#include "io/tensor_convert.h"
#include "support/string_utils.h"

namespace intarsia::cli {
namespace {

using Json = nlohmann::ordered_json;

/// Replaces invalid UTF-8, which names in a model may contain.
std::string serialize_json(const Json& json, int indent = 1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

template <typename Items, typename Convert>
Json make_json_array(const Items& items, const Convert& convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

double to_milliseconds(std::chrono::duration<double, std::milli> time) { return time.count(); }

Json type_to_json(const TensorType& type) {
  const Json shape = make_json_array(type.shape, [](int64_t dim) { return dim == free_dim ? Json() : Json(dim); });
  Json json{{"dtype", name_of(type.dtype)}, {"shape", type.has_rank ? shape : Json()}};
  if (const auto& q = type.quantization) {
    json["quantization"] = {{"scales", q->scales}, {"zero_points", q->zero_points}, {"axis", q->axis}};
  }
  return json;
}

Json tensor_to_json(const TensorInfo& info) {
  Json json{{"name", info.name}};
  json.update(type_to_json(info.type));
  if (!info.dim_names.empty()) json["dim_names"] = info.dim_names;
  return json;
}

Json node_to_json(const NodeDescription& node) {
  Json attributes = Json::object();
  for (const Attribute& attribute : node.attributes) {
    attributes[attribute.name] = std::visit([](const auto& value) { return Json(value); }, attribute.value);
  }
  Json refusals = Json::object();
  for (const Refusal& refusal : node.refusals) refusals[refusal.backend] = refusal.reason;
  return {{"id", node.id},
          {"name", node.name},
          {"op", node.op},
          {"attributes", attributes},
          {"inputs", make_json_array(node.inputs, tensor_to_json)},
          {"outputs", make_json_array(node.outputs, tensor_to_json)},
          {"backend", node.backend},
          {"refusals", refusals},
          {"parent", node.parent < 0 ? Json() : Json(node.parent)}};
}

Json edge_to_json(const EdgeDescription& e) {
  return {{"tensor", e.tensor}, {"from_node", e.from_node}, {"to_node", e.to_node}, {"kind", name_of(e.kind)}};
}

Json step_to_json(const StepDescription& step) {
  return {{"backend", step.backend},
          {"kernel", step.kernel},
          {"nodes", step.nodes},
          {"inputs", make_json_array(step.inputs, type_to_json)},
          {"outputs", make_json_array(step.outputs, type_to_json)},
          {"multiply_adds", step.multiply_adds}};
}

Json named_step_to_json(const StepDescription& step, const std::vector<NodeDescription>& nodes) {
  Json json = step_to_json(step);
  json["ops"] = make_json_array(step.nodes, [&](uint32_t node) { return nodes[node].op; });
  json["names"] = make_json_array(step.nodes, [&](uint32_t node) { return nodes[node].name; });
  return json;
}

Json arena_to_json(const ArenaDescription& arena) {
  const Json blocks = make_json_array(arena.blocks, [](const BlockDescription& block) {
    return Json{{"name", block.name},         {"first_step", block.first_step},
                {"end_step", block.end_step}, {"offset", block.offset},
                {"size", block.size},         {"is_scratch", block.is_scratch}};
  });
  return {{"factory", arena.factory}, {"strategy", arena.strategy}, {"size", arena.size}, {"blocks", blocks}};
}

Json class_to_json(const RankedClass& ranked) {
  Json json{{"index", ranked.index}, {"score", ranked.score}};
  if (ranked.label) json["label"] = *ranked.label;
  if (!ranked.box.empty()) json["box"] = ranked.box;
  return json;
}

std::string serialize_json_line(const Json& json) { return serialize_json(json, -1); }

/// Appends a member to the serialized `object`. `value` is already serialized.
std::string append_member(std::string object, std::string_view name, std::string_view value) {
  object.pop_back();
  return std::format(R"({}{}"{}":{}}})", object, object.size() > 1 ? "," : "", name, value);
}

Json make_run_json(std::string_view file) { return file.empty() ? Json::object() : Json{{"file", file}}; }

}  // namespace

std::string format_outputs_json(std::string_view file, const std::vector<Output>& outputs, bool with_values) {
  // Values bypass nlohmann-json, which is slow here and would widen floats to doubles.
  const auto format_member = [&](const Output& output) {
    const std::string type = serialize_json_line(type_to_json(output.tensor.type()));
    return serialize_json_line(output.name) + ':' +
           (with_values ? append_member(type, "values", '[' + format_json_elements(output.tensor) + ']') : type);
  };
  return append_member(serialize_json_line(make_run_json(file)), "outputs",
                       '{' + join(outputs, format_member, ",") + '}');
}

std::string format_rankings_json(std::string_view file, const std::vector<Ranking>& rankings) {
  Json json = make_run_json(file);
  json["top"] =
      make_json_array(rankings, [](const Ranking& ranking) { return make_json_array(ranking, class_to_json); });
  return serialize_json_line(json);
}

std::string format_failure_json(std::string_view file, std::string_view message) {
  return serialize_json_line({{"file", file}, {"error", message}});
}

std::string format_comparison_json(const Comparison& comparison) {
  Json divergence;
  if (const auto& p = comparison.divergence) {
    divergence = {{"node", p->node.id},
                  {"op", p->node.op},
                  {"name", p->node.name},
                  {"tensor", p->tensor},
                  {"problem", p->description}};
  }
  return serialize_json({{"backends", comparison.backends},
                         {"agreeing_tensors", comparison.matching_tensor_count},
                         {"largest_error", comparison.max_relative_error},
                         {"first_difference", divergence}});
}

std::string format_devices_json(const std::vector<DeviceInfo>& devices) {
  return serialize_json(make_json_array(devices, [](const DeviceInfo& d) {
    return Json{
        {"backend", d.backend}, {"kind", d.kind}, {"memory_bytes", d.memory}, {"name", d.name}, {"driver", d.driver}};
  }));
}

std::string format_plan_json(const BlockTable& table, const MemoryPlan& plan) {
  const Json blocks = make_json_array(table.blocks, [&](const MemBlock& block) {
    return Json{{"id", table.names[block.id]}, {"offset", plan.offsets[block.id]}};
  });
  return serialize_json(
      {{"bound", plan.lower_bound}, {"size", plan.size}, {"is_optimal", plan.is_optimal()}, {"blocks", blocks}});
}

std::string format_inspection_json(const Inspection& inspection) {
  Json program;
  if (const auto& p = inspection.program) {
    program = {{"steps", make_json_array(p->steps, step_to_json)},
               {"arenas", make_json_array(p->arenas, arena_to_json)},
               {"outputs", make_json_array(p->outputs, tensor_to_json)},
               {"is_complete", p->is_complete}};
  }
  return serialize_json({{"inputs", make_json_array(inspection.inputs, tensor_to_json)},
                         {"outputs", make_json_array(inspection.outputs, tensor_to_json)},
                         {"states", make_json_array(inspection.model.states, tensor_to_json)},
                         {"weight_bytes", inspection.model.weight_bytes},
                         {"nodes", make_json_array(inspection.model.nodes, node_to_json)},
                         {"edges", make_json_array(inspection.model.edges, edge_to_json)},
                         {"program", program}});
}

std::string format_benchmark_json(const BenchmarkResult& measurement) {
  const Json steps = make_json_array(measurement.steps, [&](const StepRecord& record) {
    Json json = named_step_to_json(record.step, measurement.nodes);
    json["ms"] = to_milliseconds(record.duration);
    return json;
  });
  return serialize_json({{"threads", measurement.threads},
                         {"runs", measurement.runs.size()},
                         {"min_ms", to_milliseconds(measurement.runs.front())},
                         {"p50_ms", to_milliseconds(measurement.get_percentile(50))},
                         {"p90_ms", to_milliseconds(measurement.get_percentile(90))},
                         {"p99_ms", to_milliseconds(measurement.get_percentile(99))},
                         {"max_ms", to_milliseconds(measurement.runs.back())},
                         {"load_ms", to_milliseconds(measurement.load_time)},
                         {"first_run_ms", to_milliseconds(measurement.first_run)},
                         {"working_memory_bytes", measurement.working_memory},
                         {"steps", steps}});
}

std::string format_trace_json(const RunReport& report, const std::vector<NodeDescription>& nodes) {
  const Json events = make_json_array(report.steps, [&](const StepRecord& record) {
    return Json{{"name", record.step.kernel},
                {"cat", record.step.backend},
                {"ph", "X"},
                {"pid", 1},
                {"tid", 1},
                {"ts", 1000 * to_milliseconds(record.start)},
                {"dur", 1000 * to_milliseconds(record.duration)},
                {"args", named_step_to_json(record.step, nodes)}};
  });
  return serialize_json({{"traceEvents", events}, {"displayTimeUnit", "ns"}});
}

}  // namespace intarsia::cli
