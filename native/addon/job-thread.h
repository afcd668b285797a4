#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

namespace luce {

// A thread that runs jobs in order, and ends once it is destroyed and has none left. Nobody waits for it, because it
// may be parked after an abort.
class JobThread {
 public:
  JobThread() {
    std::thread([queue = queue] {
      while (const auto job = queue->pop()) job();
    }).detach();
  }
  JobThread(const JobThread &) = delete;
  ~JobThread() { push(nullptr); }

  void push(std::function<void()> job) {
    const std::lock_guard held(queue->lock);
    queue->jobs.push_back(std::move(job));
    queue->filled.notify_one();
  }

 private:
  struct Queue {
    std::mutex lock;
    std::condition_variable filled;
    std::deque<std::function<void()>> jobs;

    std::function<void()> pop() {
      std::unique_lock held(lock);
      filled.wait(held, [&] { return !jobs.empty(); });
      auto job = std::move(jobs.front());
      jobs.pop_front();
      return job;
    }
  };
  std::shared_ptr<Queue> queue = std::make_shared<Queue>();
};

}  // namespace luce
