#include <nanobind/stl/optional.h>
#include <nanobind/stl/unique_ptr.h>
#include <pthread.h>

#include <atomic>
#include <thread>

#include "call.h"
#include "objects.h"
#include "signals.h"

namespace intarsia::python {
namespace {

using StopFlag = std::shared_ptr<std::atomic<bool>>;

struct PyRequest {
  PyRequest(Future queued, StopFlag flag) : future(std::move(queued)), is_stopped(std::move(flag)) {}

  GilReleasingHolder<Future> future;
  StopFlag is_stopped;
};

// Workers must not call into a finalizing interpreter, so interpreter exit waits for them. These variables are
// process-wide, like the interpreter.
std::atomic<int> requests_in_flight = 0;
std::atomic<bool> stop_all_requests = false;
bool interpreter_is_exiting = false;  // Guarded by the GIL.

bool is_exiting_on_keyboard_interrupt() {
  PyObject* uncaught = PySys_GetObject("last_value");
  return uncaught && PyErr_GivenExceptionMatches(uncaught, PyExc_KeyboardInterrupt);
}

/// The atexit handler. Waits for all requests; Ctrl-C before or during the wait cancels them.
void drain_requests_at_exit() {
  interpreter_is_exiting = true;
  stop_all_requests = is_exiting_on_keyboard_interrupt();
  SignalPoller signal_poller;
  signal_poller.run([should_stop = signal_poller.make_stop_callback()] {
    while (requests_in_flight > 0) {
      if (should_stop()) stop_all_requests = true;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  });
}

/// A request's Python objects. The listener keeps the model and the working memory alive.
struct Submission {
  nb::object listener;
  RunCall call;

  void notify_listener(const Completion& completion) {
    nb::object result;
    try {
      result = completion.error ? to_python(*completion.error) : call.collect_outputs();
    } catch (const Error& error) {
      result = to_python(error);
    } catch (const nb::python_error& error) {
      result = nb::borrow(error.value());
    } catch (const std::bad_alloc&) {
      result = to_python(Error(ErrorCode::resource_exhausted, "out of memory"));
    }
    listener.attr("on_done")(result);
  }
};

bool start_submission(Submission* submission) {
  const nb::gil_scoped_acquire gil;
  return submission->listener.attr("on_start")().is(Py_True);
}

void complete_submission(Submission* submission, const Completion& completion) {
  {
    const nb::gil_scoped_acquire gil;
    const std::unique_ptr<Submission> owned(submission);
    try {
      owned->notify_listener(completion);
    } catch (nb::python_error& error) {
      error.discard_as_unraisable("a submitted request's callback");
    }
  }
  --requests_in_flight;
}

std::unique_ptr<PyRequest> submit_call(const PyModel& self, nb::object listener, nb::handle priority, nb::handle inputs,
                                       PyMemory* memory, nb::handle outputs, nb::handle zero_copy, nb::handle report,
                                       std::optional<double> timeout) {
  const StopFlag is_stopped = std::make_shared<std::atomic<bool>>(false);
  std::unique_ptr<Submission> owned(
      new Submission{std::move(listener), RunCall(self, {inputs, outputs, memory, zero_copy, report, timeout},
                                                  [is_stopped] { return *is_stopped || stop_all_requests; })});
  SignalPoller signal_poller;
  SubmitOptions options{.run = owned->call.options(), .should_stop_waiting = signal_poller.make_stop_callback()};
  options.priority = static_cast<Priority>(parse_enum_index(priority, "priority", {"high", "normal", "low"}));
  options.on_start = [submission = owned.get()] { return start_submission(submission); };
  options.on_done = [submission = owned.get()](Completion& completion) { complete_submission(submission, completion); };
  if (interpreter_is_exiting) throw Error(ErrorCode::invalid_state, "cannot submit while the interpreter is exiting");

  // Once the request is queued, `on_done` owns the submission.
  ++requests_in_flight;
  Submission* submission = owned.release();
  std::optional<Future> future;
  try {
    signal_poller.run([&] {
      future = self.model->submit(submission->call.inputs(), submission->call.outputs(), std::move(options));
    });
  } catch (...) {
    delete submission;
    --requests_in_flight;
    throw;
  }
  return std::make_unique<PyRequest>(std::move(*future), is_stopped);
}

}  // namespace

void bind_submit(nb::module_& module, nb::class_<PyModel>& model_class) {
  nb::class_<PyRequest>(module, "Request").def("stop", [](const PyRequest& self) {
    *self.is_stopped = true;
    call_without_gil([&] { self.future->cancel(); });
  });
  model_class.def("_submit", submit_call, nb::arg("listener"), nb::arg("priority").none(), nb::arg("inputs").none(),
                  nb::arg("memory").none(), nb::arg("outputs").none(), nb::arg("zero_copy").none(),
                  nb::arg("report").none(), nb::arg("timeout").none());

  nb::module_::import_("atexit").attr("register")(nb::cpp_function(drain_requests_at_exit));
  // A forked child does not inherit its parent's workers, so it has no requests to wait for.
  pthread_atfork(nullptr, nullptr, [] { requests_in_flight = 0; });
}

}  // namespace intarsia::python
