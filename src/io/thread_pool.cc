#include "io/thread_pool.h"

#include <hwy/cache_control.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "io/machine.h"

namespace lakesift {
namespace {

// Waking a sleeping thread takes as long as a whole warm query, so an idle one first spins.
constexpr std::chrono::microseconds kSpinTime{200};

template <typename Condition>
bool SpinUntil(const Condition& condition) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < 16; ++i) {
      if (condition()) return true;
      hwy::Pause();
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

// Its holders leave within nanoseconds, which is not worth a sleep.
std::unique_lock<std::mutex> Acquire(std::mutex& mutex) {
  for (int i = 0; i < 64; ++i) {
    if (mutex.try_lock()) return {mutex, std::adopt_lock};
    hwy::Pause();
  }
  return std::unique_lock(mutex);
}

class Job {
 public:
  Job(std::size_t count, const std::function<void(std::size_t)>& body)
      : count_(count), body_(body) {}

  bool has_work() const { return next_.load(std::memory_order_relaxed) < count_; }

  void Work() noexcept {
    for (std::size_t i = next_++; i < count_; i = next_++) {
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

std::atomic<int> thread_count{0};  // 0 until first asked for.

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

  void Run(Job& job, int wanted_workers) {
    Post(job, wanted_workers);
    job.Work();
    {
      const auto lock = Acquire(mutex_);
      std::erase(jobs_, &job);
    }
    const auto finished = [&] { return job.workers == 0; };
    if (SpinUntil(finished)) return;
    std::unique_lock lock(mutex_);
    job_left_.wait(lock, finished);
  }

 private:
  void Post(Job& job, int wanted_workers) {
    auto lock = Acquire(mutex_);
    while (started_ < ThreadCount() - 1 && StartWorker(started_)) ++started_;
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

  bool StartWorker(int number) {
    // The thread inherits a mask that leaves signals such as Ctrl-C to the application's threads.
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    bool started = true;
    try {
      std::thread([this, number] { Serve(number); }).detach();
    } catch (const std::system_error&) {
      started = false;  // The callers do the work themselves.
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return started;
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

  Job* FindJob() const {
    const auto found = std::ranges::find_if(jobs_, &Job::has_work);
    return found == jobs_.end() ? nullptr : *found;
  }

  bool HelpOneJob() {
    auto lock = Acquire(mutex_);
    Job* job = FindJob();
    if (job == nullptr) return false;
    ++job->workers;
    lock.unlock();
    job->Work();
    lock = Acquire(mutex_);
    const bool last = --job->workers == 0;  // The job may be destroyed from here on.
    lock.unlock();
    if (last) job_left_.notify_all();
    return true;
  }

  std::mutex mutex_;
  std::condition_variable job_posted_;
  std::condition_variable job_left_;
  std::vector<Job*> jobs_;
  int started_ = 0;
  int sleepers_ = 0;
  alignas(64) std::atomic<std::uint64_t> postings_{0};
};

}  // namespace

int ThreadCount() {
  if (int unset = 0; thread_count == 0)
    thread_count.compare_exchange_strong(unset, DefaultThreadCount());
  return thread_count;
}

void SetThreadCount(int threads) { thread_count = std::clamp(threads, 1, kMaxThreads); }

void ParallelFor(std::size_t count, const std::function<void(std::size_t)>& body) {
  if (count <= 1 || ThreadCount() == 1) {
    for (std::size_t i = 0; i < count; ++i) body(i);
    return;
  }
  Job job(count, body);
  Pool::Current().Run(job, static_cast<int>(std::min<std::size_t>(count, ThreadCount())) - 1);
  job.RethrowError();
}

}  // namespace lakesift
