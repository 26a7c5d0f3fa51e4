#include "log_queue.h"

#include <nanobind/nanobind.h>
#include <pthread.h>

#include <atomic>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "errors.h"
#include "lakesift/library.h"

namespace lakesift::python {
namespace {

// More are dropped, as when a store is down and no call is made to take them.
constexpr std::size_t kMostQueued = 1000;

struct Queue {
  std::mutex mutex;
  std::vector<std::string> texts;
  std::atomic<bool> has_texts = false;
};
// Never freed: the engine's threads may outlive static destructors.
Queue* queue = nullptr;

void Enqueue(const Notice& notice) {
  const std::scoped_lock lock(queue->mutex);
  if (queue->texts.size() < kMostQueued) queue->texts.emplace_back(notice.text);
  queue->has_texts = true;
}

}  // namespace

void StartQueueingWarnings() {
  queue = new Queue();
  // A child leaves its parent's warnings, and a lock that may be held, behind.
  pthread_atfork(nullptr, nullptr, [] { queue = new Queue(); });
  SetLogHandler(Enqueue);
}

void LogQueuedWarnings() {
  if (!queue->has_texts.load(std::memory_order_relaxed)) return;
  std::unique_lock lock(queue->mutex);
  const std::vector<std::string> texts = std::exchange(queue->texts, {});
  queue->has_texts = false;
  lock.unlock();
  const nanobind::object log = nanobind::module_::import_("lakesift._errors").attr("log_warning");
  for (const std::string& text : texts) log(ToText(text));
}

}  // namespace lakesift::python
