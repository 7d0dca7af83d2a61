#include "backends/plugin_host/library.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "base/error.h"

namespace intarsia::plugin {
namespace {

bool is_nonempty(const char* name) { return name && *name != '\0'; }

// Returns a description of the first required member missing from `table`, or null.
const char* find_missing_member(const IntarsiaPlugin& table) {
  if (!is_nonempty(table.id)) return "an id";
  if (!table.check || !table.lower || !table.run) return "`check`, `lower` or `run`";
  if (table.import_factory && !table.factory) return "`factory`, which `import_factory` requires";
  for (const IntarsiaPluginFactory* factory : {table.factory, table.import_factory}) {
    if (!factory) continue;
    if (!is_nonempty(factory->id) || !factory->allocate || !factory->release) {
      return "a factory's id, `allocate` or `release`";
    }
    if (factory->map && !factory->unmap) return "a factory's `unmap`, which `map` requires";
  }
  if (table.strategy && (!is_nonempty(table.strategy->name) || !table.strategy->pack)) {
    return "its strategy's name or `pack`";
  }
  if (table.custom_operator_count > 0 && !table.custom_operators) {
    return "`custom_operators`, although `custom_operator_count` > 0";
  }
  for (const IntarsiaPluginOperator& custom : std::span(table.custom_operators, table.custom_operator_count)) {
    if (!custom.domain || !is_nonempty(custom.op) || !custom.infer) {
      return "a custom operator's domain, name or `infer`";
    }
  }
  return nullptr;
}

}  // namespace

Library::Library(std::string path) : path_(std::move(path)), handle_(nullptr, dlclose) {
  // For a name without a slash, dlopen would search the dynamic linker's default directories.
  INTARSIA_REQUIRE(path_.contains('/'),
                   "plug-in \"{0}\": expected a path such as \"./{0}\"; bare file names are not searched for", path_);
  handle_.reset(dlopen(path_.c_str(), RTLD_NOW | RTLD_LOCAL));
  if (!handle_) fail(ErrorCode::io, "cannot load plug-in \"{}\": {}", path_, dlerror());
  read_table();
}

void Library::initialize(const std::string& device) {
  if (table_.open_device) {
    call("start", table_.open_device, device.c_str(), &backend_, &table_.factory, &table_.import_factory);
  } else if (table_.create) {
    call("start", table_.create, &backend_);
  }
  is_initialized_ = true;
  validate_table();
}

Library::~Library() {
  if (is_initialized_ && table_.destroy) table_.destroy(backend_);
}

void Library::read_table() {
  const auto entry = reinterpret_cast<decltype(&intarsia_plugin)>(dlsym(handle_.get(), "intarsia_plugin"));
  if (!entry) fail(ErrorCode::backend, "\"{}\" is not a plug-in: it does not export `intarsia_plugin`", path_);
  const IntarsiaPlugin* table = entry(INTARSIA_PLUGIN_VERSION);
  if (!table) fail(ErrorCode::backend, "plug-in \"{}\" has no table for version {}", path_, INTARSIA_PLUGIN_VERSION);
  if (table->size < offsetof(IntarsiaPlugin, id)) {
    fail(ErrorCode::backend,
         "plug-in \"{}\" has an invalid table size of {} bytes; set `size` to sizeof(IntarsiaPlugin)", path_,
         table->size);
  }
  if (table->version != INTARSIA_PLUGIN_VERSION) {
    fail(ErrorCode::backend, "plug-in \"{}\" has interface version {}, expected version {}; rebuild the plug-in", path_,
         table->version, INTARSIA_PLUGIN_VERSION);
  }
  // An older plug-in's table is shorter; its missing members stay zero.
  std::memcpy(&table_, table, std::min(table->size - table->size % alignof(IntarsiaPlugin), sizeof(table_)));
  validate_table();
}

void Library::validate_table() const {
  if (const char* missing = find_missing_member(table_)) {
    fail(ErrorCode::backend, "plug-in \"{}\" is missing {}", path_, missing);
  }
}

void Library::throw_failure(const char* action, IntarsiaPluginStatus status,
                            const IntarsiaPluginMessage& message) const {
  const ErrorCode code = status == INTARSIA_PLUGIN_OUT_OF_MEMORY ? ErrorCode::resource_exhausted
                         : status == INTARSIA_PLUGIN_IO_ERROR    ? ErrorCode::io
                                                                 : ErrorCode::backend;
  fail(code, "plug-in \"{}\" could not {}: {}", table_.id, action, get_message_text(message));
}

std::string get_message_text(const IntarsiaPluginMessage& message) {
  const size_t length = strnlen(message.text, sizeof(message.text));
  return length > 0 ? std::string(message.text, length) : "no error message was provided";
}

}  // namespace intarsia::plugin
