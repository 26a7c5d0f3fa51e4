#include "io/thread_pool.h"

#include <hwy/cache_control.h>
#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <exception>
#include <latch>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <type_traits>
#include <vector>

#include "io/machine.h"
#include "io/out_of_memory.h"
#include "io/remote_wait.h"

namespace lakesift {
namespace {

// Waking a sleeping thread takes as long as a whole warm query, so an idle one first spins.
constexpr std::chrono::microseconds kSpinTime{200};
// Stand-ins are extra threads that run steps while workers are blocked in a RemoteWait. More of
// them keep more requests in flight, and each costs a stack and a connection. Beyond the first few,
// they are called only while the requests are small, which bounds the memory in flight.
constexpr int kStandInsForLargeRequests = 32;
constexpr std::int64_t kSmallRequestsBytes = 16 << 20;
// The address space that malloc reserves for each thread that allocates.
constexpr std::size_t kArenaBytes = 64 << 20;
// Reading the clock costs more than polling, so it is done only this often.
constexpr int kPollsPerClockRead = 16;
// The pool's mutex is held for nanoseconds, so a thread tries it this often before it sleeps.
constexpr int kLockSpins = 64;

// Leaves most of the process's descriptors to the application.
int MaxStandIns() {
  constexpr rlim_t kMost = 256;
  constexpr rlim_t kDescriptorsPerStandIn = 8;
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  return std::max(static_cast<int>(std::min(descriptors.rlim_cur / kDescriptorsPerStandIn, kMost)),
                  kStandInsForLargeRequests);
}

template <typename Condition>
bool SpinUntil(const Condition& condition) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < kPollsPerClockRead; ++i) {
      if (condition()) return true;
      hwy::Pause();
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

std::unique_lock<std::mutex> Acquire(std::mutex& mutex) {
  for (int i = 0; i < kLockSpins; ++i) {
    if (mutex.try_lock()) return {mutex, std::adopt_lock};
    hwy::Pause();
  }
  return std::unique_lock(mutex);
}

// A library's thread-local data is allocated on first use, and if that fails the process aborts.
// So a new thread touches ours, and the C++ runtime's for exceptions, while there is memory.
void ClaimThreadLocalData() {
  thread_local volatile int exceptions = 0;
  exceptions = exceptions + std::uncaught_exceptions();
}

class Job {
 public:
  Job(std::size_t count, const std::function<void(std::size_t)>& body)
      : count_(count), body_(body) {}

  bool has_work() const { return next_.load(std::memory_order_relaxed) < count_; }

  // Keeps the first step from the workers. The caller then runs it with RunStep.
  void ReserveFirstStep() { next_ = 1; }

  // Takes steps until there are none, or `should_leave` is true after one.
  template <typename Condition = std::false_type>
  void Work(const Condition& should_leave = {}) noexcept {
    for (std::size_t i = next_++; i < count_; i = should_leave() ? count_ : next_++) RunStep(i);
  }

  void RunStep(std::size_t i) noexcept {
    try {
      body_(i);
    } catch (...) {
      next_ = count_;
      const std::scoped_lock lock(error_mutex_);
      if (error_ == nullptr || i < error_index_) {
        error_ = std::current_exception();
        error_index_ = i;
      }
    }
  }

  void RethrowError() const {
    if (error_ != nullptr) std::rethrow_exception(error_);
  }

  std::atomic<int> workers{0};  // Changes under the pool's mutex.

 private:
  const std::size_t count_;
  const std::function<void(std::size_t)>& body_;
  std::atomic<std::size_t> next_{0};
  std::mutex error_mutex_;
  std::exception_ptr error_;
  std::size_t error_index_ = 0;
};

std::atomic<int> thread_count{0};     // 0 until first asked for.
std::atomic<bool> has_waited{false};  // Whether there has been a RemoteWait.

class Pool {
 public:
  static Pool& Current() {
    // A child leaves its parent's pool untouched, since its threads are gone and its lock may be
    // held.
    static std::atomic<Pool*> current = [] {
      pthread_atfork(nullptr, nullptr, [] { current = new Pool(); });
      return new Pool();
    }();
    return *current;
  }

  void Run(Job& job, int wanted_workers, bool caller_takes_first = false) {
    if (caller_takes_first) job.ReserveFirstStep();
    Post(job, wanted_workers);
    if (caller_takes_first) job.RunStep(0);
    job.Work();
    {
      const auto lock = Acquire(mutex_);
      std::erase(jobs_, &job);
    }
    const auto finished = [&] { return job.workers == 0; };
    if (SpinUntil(finished)) return;
    // The last steps may be waiting for the network, and then so is this thread.
    std::optional<RemoteWait> wait;
    if (waiting_ > 0) wait.emplace();
    std::unique_lock lock(mutex_);
    job_left_.wait(lock, finished);
  }

  void BeginWait(std::int64_t bytes) {
    const auto lock = Acquire(mutex_);
    ++waiting_;
    bytes_awaited_ += bytes;
    CallStandIn();
  }

  void EndWait(std::int64_t bytes) {
    --waiting_;
    bytes_awaited_ -= bytes;
  }

 private:
  // Needs the mutex.
  void CallStandIn() {
    if (!NeedsStandIn()) return;
    if (stand_ins_ == standing_in_ + called_) {
      if (stand_ins_ >= max_stand_ins_ || !StartThread([this] { StandIn(); })) return;
      ++stand_ins_;
    }
    ++called_;
    stand_in_called_.notify_one();
  }

  void Post(Job& job, int wanted_workers) {
    auto lock = Acquire(mutex_);
    CheckRoomForWorkers();
    while (started_ < ThreadCount() - 1 &&
           StartThread([this, number = started_] { Serve(number); }))
      ++started_;
    jobs_.push_back(&job);
    const int sleepers = sleepers_;
    const bool some_are_spare = started_ >= ThreadCount();
    lock.unlock();
    ++postings_;
    if (sleepers == 0) return;
    if (some_are_spare || wanted_workers >= sleepers) {
      job_posted_.notify_all();
    } else {
      for (int i = 0; i < wanted_workers; ++i) job_posted_.notify_one();
    }
  }

  // Up to the default thread count, the pool silently starts only the workers whose stacks fit. A
  // larger count was asked for explicitly, so lack of room is then an error.
  void CheckRoomForWorkers() {
    const int wanted = ThreadCount() - 1;
    if (wanted <= std::max(checked_, started_)) return;
    if (!HasAddressSpace((wanted - started_) * ThreadStackBytes()) && wanted >= UsableCores()) {
      throw ExplainOutOfMemory("there is no room for the threads' stacks");
    }
    checked_ = wanted;
  }

  bool StartThread(const std::function<void()>& run) const {
    // The threads leave the work at least as much address space as they take.
    const std::size_t each = ThreadStackBytes() + kArenaBytes;
    return HasAddressSpace(each + (started_ + stand_ins_ + 1) * each) && StartDetachedThread(run);
  }

  [[noreturn]] void Serve(int number) {
    pthread_setname_np(pthread_self(), "lakesift");
    for (;;) {
      const std::uint64_t seen = postings_;
      const bool spare = number >= ThreadCount() - 1;
      if (!spare && (HelpOneJob() || SpinUntil([&] { return postings_ != seen; }))) continue;
      std::unique_lock lock(mutex_);
      ++sleepers_;
      // A posted job is listed before it is counted, so look at the list too.
      if (postings_ == seen && (spare || FindJob() == nullptr)) job_posted_.wait(lock);
      --sleepers_;
    }
  }

  // Stand-ins sleep apart from the workers, so that posting a job never wakes them.
  [[noreturn]] void StandIn() {
    pthread_setname_np(pthread_self(), "lakesift-io");
    for (std::unique_lock lock(mutex_);;) {
      stand_in_called_.wait(lock, [&] { return called_ > 0; });
      --called_;
      while (NeedsStandIn()) {
        ++standing_in_;
        lock.unlock();
        HelpOneJob([&] {
          return standing_in_ > waiting_ || (standing_in_ > kStandInsForLargeRequests &&
                                             bytes_awaited_ >= kSmallRequestsBytes);
        });
        lock.lock();
        --standing_in_;
      }
    }
  }

  bool NeedsStandIn() const {
    const int active = standing_in_ + called_;
    return active < waiting_ &&
           (active < kStandInsForLargeRequests || bytes_awaited_ < kSmallRequestsBytes) &&
           FindJob() != nullptr;
  }

  Job* FindJob() const {
    const auto found = std::ranges::find_if(jobs_, &Job::has_work);
    return found == jobs_.end() ? nullptr : *found;
  }

  template <typename Condition = std::false_type>
  bool HelpOneJob(const Condition& should_leave = {}) {
    auto lock = Acquire(mutex_);
    Job* job = FindJob();
    if (job == nullptr) return false;
    ++job->workers;
    lock.unlock();
    job->Work(should_leave);
    lock = Acquire(mutex_);
    const bool last = --job->workers == 0;  // The job may be destroyed from here on.
    lock.unlock();
    if (last) job_left_.notify_all();
    return true;
  }

  std::mutex mutex_;
  std::condition_variable job_posted_;
  std::condition_variable job_left_;
  std::condition_variable stand_in_called_;
  std::vector<Job*> jobs_;
  int started_ = 0;
  int checked_ = 0;  // The most workers that have passed CheckRoomForWorkers.
  int sleepers_ = 0;
  const int max_stand_ins_ = MaxStandIns();
  int stand_ins_ = 0;
  int called_ = 0;                   // Stand-ins that have yet to wake.
  std::atomic<int> standing_in_{0};  // Changes under the mutex.
  std::atomic<int> waiting_{0};
  std::atomic<std::int64_t> bytes_awaited_{0};
  alignas(64) std::atomic<std::uint64_t> postings_{0};
};

}  // namespace

bool StartDetachedThread(std::function<void()> run) {
  // The thread inherits a mask that leaves signals such as Ctrl-C to the application's threads.
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  bool started = true;
  try {
    const auto ready = std::make_shared<std::latch>(1);
    std::thread([run = std::move(run), ready] {
      ClaimThreadLocalData();
      ready->count_down();
      run();
    }).detach();
    ready->wait();
  } catch (const std::exception&) {
    started = false;
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return started;
}

int ThreadCount() {
  if (int unset = 0; thread_count == 0)
    thread_count.compare_exchange_strong(unset, DefaultThreadCount());
  return thread_count;
}

void SetThreadCount(int threads) { thread_count = std::clamp(threads, 1, kMaxThreads); }

RemoteWait::RemoteWait(std::int64_t bytes) : bytes_(bytes) {
  has_waited = true;
  Pool::Current().BeginWait(bytes_);
}

RemoteWait::~RemoteWait() { Pool::Current().EndWait(bytes_); }

bool RemoteWait::HasBeenUsed() { return has_waited; }

void RunTogether(std::initializer_list<std::function<void()>> tasks) {
  const std::function<void(std::size_t)> body = [&](std::size_t i) { tasks.begin()[i](); };
  Job job(tasks.size(), body);
  Pool::Current().Run(job, static_cast<int>(tasks.size()) - 1, /*caller_takes_first=*/true);
  job.RethrowError();
}

void ParallelFor(std::size_t count, const std::function<void(std::size_t)>& body) {
  if (count <= 1 || (ThreadCount() == 1 && !has_waited)) {
    for (std::size_t i = 0; i < count; ++i) body(i);
    return;
  }
  Job job(count, body);
  Pool::Current().Run(job, static_cast<int>(std::min<std::size_t>(count, ThreadCount())) - 1);
  job.RethrowError();
}

}  // namespace lakesift
