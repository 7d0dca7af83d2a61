#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <optional>

#include "intarsia/description.h"
#include "intarsia/error.h"
#include "intarsia/source_file.h"
#include "intarsia/working_memory.h"

namespace intarsia {

namespace runtime {
class Request;
}  // namespace runtime

/// Whether a run may copy a caller's tensor that kernels cannot use in place (strided, misaligned, overlapping another,
/// or inaccessible to a device). With `require`, the run fails with the reason instead.
enum class ZeroCopy { prefer, require };

/// Allocates the unbound outputs, once their types are known.
class INTARSIA_API OutputAllocator {
 public:
  virtual ~OutputAllocator() = default;
  /// Returns at least `type.byte_size()` bytes, aligned to the element size, for the output at index `position`. Called
  /// once per unbound output, on the running thread. The caller owns the memory, even if the run then fails.
  virtual void* allocate(size_t position, const TensorType& type) = 0;
};

struct RunOptions {
  /// If null, taken from the model's pool. A stateful model has one default memory, so such runs are serialized.
  WorkingMemory* memory = nullptr;
  ZeroCopy zero_copy = ZeroCopy::prefer;
  /// If null, `run` returns the unbound outputs.
  OutputAllocator* allocator = nullptr;
  /// If set, overwritten with the time of each step and the copies made. Filling it allocates.
  RunReport* report = nullptr;
  /// Checked between steps, and inside reference kernels. Once `cancel` is set or `deadline` has passed, the run throws
  /// ErrorCode::cancelled and leaves state unchanged.
  const std::atomic<bool>* cancel = nullptr;
  std::optional<std::chrono::steady_clock::time_point> deadline;
  /// Cancels the run by returning true. Called on the running thread at each of those checks, so it must be fast.
  std::function<bool()> should_stop;
};

/// Outputs by name. Each owns its memory.
using Results = std::map<std::string, TensorHandle, std::less<>>;

enum class Priority { high, normal, low };

/// The outcome of a submitted request.
struct Completion {
  std::optional<Error> error;  ///< ErrorCode::cancelled if it was cancelled.
  Results results;
  std::chrono::steady_clock::time_point start;  ///< Equal to `end` if it never started.
  std::chrono::steady_clock::time_point end;
};

struct SubmitOptions {
  /// Its pointers must stay valid until the request ends, except `memory`, which is kept alive. Requests on one memory,
  /// or on the default memory of a stateful model, are serialized in submission order.
  RunOptions run;
  Priority priority = Priority::normal;
  /// If the queue is full, true blocks and false throws ErrorCode::resource_exhausted.
  bool wait_for_room = true;
  /// Polled periodically during that wait. Once it returns true, `submit` throws ErrorCode::cancelled.
  std::function<bool()> should_stop_waiting;
  /// Called on the worker just before the run. Returning false cancels the request.
  std::function<bool()> on_start;
  /// Called once, before the future is ready, on the worker or on the cancelling thread. It may move the results out.
  /// Exceptions that it throws are ignored.
  std::function<void(Completion&)> on_done;
};

/// A submitted request. Destroying it neither waits nor cancels.
class INTARSIA_API Future {
 public:
  bool is_ready() const;
  /// Waits for the request to end.
  Completion& wait() const;
  /// Waits, then returns the results or throws the request's error.
  Results& get() const;
  /// Removes the request from the queue. Returns false if it has already started or ended.
  bool cancel() const;

 private:
  friend class Model;
  explicit Future(std::shared_ptr<runtime::Request> request) : request_(std::move(request)) {}

  std::shared_ptr<runtime::Request> request_;
};

/// A loaded model. Immutable and thread-safe. Copies share it, and it keeps alive the parts of its Runtime that it
/// uses.
class INTARSIA_API Model {
 public:
  explicit Model(std::shared_ptr<runtime::LoadedModel> model) : model_(std::move(model)) {}

  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;
  /// Whether the working memory keeps state between runs.
  bool has_state() const;
  /// The model file, followed by its external data files. Empty unless the model was loaded by path.
  const std::vector<SourceFile>& source_files() const;

  WorkingMemory working_memory() const;
  /// A working memory whose host intermediates are stored in `arena`.
  WorkingMemory working_memory(const Arena& arena) const;

  /// Reads `inputs` and writes the bound `outputs` in place. A bound output must have the shape that is inferred from
  /// the inputs. Returns the unbound outputs. With every output bound, a repeated run does not allocate.
  Results run(ListRef<InputBinding> inputs, ListRef<OutputBinding> outputs = {}, const RunOptions& options = {}) const;

  /// Enqueues a run. The request retains the bindings and their handles, but borrowed memory must stay valid until it
  /// ends. Any error of the run, including an invalid binding, is reported through the future and the callback.
  Future submit(ListRef<InputBinding> inputs, ListRef<OutputBinding> outputs = {}, SubmitOptions options = {}) const;

  ModelDescription describe() const;
  /// Inputs whose declared shape is static may be omitted.
  ProgramDescription describe_program(ListRef<InputShape> shapes = {}) const;

 private:
  const std::shared_ptr<runtime::ExecutionContext>& get_execution_context(const WorkingMemory& memory) const;

  std::shared_ptr<runtime::LoadedModel> model_;
};

}  // namespace intarsia
