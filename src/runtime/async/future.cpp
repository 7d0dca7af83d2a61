#include "intarsia/model.h"
#include "runtime/async/request_queue.h"

namespace intarsia {

bool Future::is_ready() const { return request_->is_ready(); }

Completion& Future::wait() const { return request_->wait(); }

Results& Future::get() const {
  Completion& completion = wait();
  if (completion.error) throw Error(*completion.error);
  return completion.results;
}

bool Future::cancel() const {
  const std::shared_ptr<runtime::RequestQueue> queue = request_->queue.lock();
  return queue && queue->cancel(request_);
}

}  // namespace intarsia
