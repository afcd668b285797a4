#include "addon/worker.h"

#include <atomic>
#include <chrono>
#include <set>
#include <utility>

#include "addon/device.h"
#include "addon/input-copies.h"
#include "addon/job-thread.h"

namespace luce {
namespace {

struct Channel;
thread_local Channel * own_channel = nullptr;

// A device that hangs may hold up the end of a thread or of the process for this long.
constexpr std::chrono::seconds abandon_limit(60);

// Shared by the JavaScript object and the jobs in flight.
struct Channel : std::enable_shared_from_this<Channel> {
  std::mutex lock;
  Napi::ThreadSafeFunction listener;
  bool listening = true;
  bool lost = false, drained = false;
  std::condition_variable stopped;
  std::atomic<bool> working = false, abandoned = false;
  std::unique_ptr<Device> device;
  InputCopies input_copies;
  JobThread jobs, completions;

  // Drops the jobs that have not started, and waits for the others: they use JavaScript's buffers and ggml's static
  // objects, which the end of a thread or of the process destroys. A lost device's threads are parked, and use neither.
  void abandon(bool free_device) {
    abandoned = true;
    std::unique_lock held(lock);
    drained = false;
    jobs.push([self = shared_from_this(), free_device] {
      self->completions.push([self, free_device] {
        own_channel = self.get();
        if (free_device) self->device.reset();
        const std::lock_guard held(self->lock);
        self->drained = true;
        self->stopped.notify_all();
      });
    });
    stopped.wait_for(held, abandon_limit, [&] { return drained || lost; });
  }

  // Gives whether the listener was still in use.
  bool stop_listening() {
    const std::lock_guard held(lock);
    return std::exchange(listening, false);
  }

  // Job 0 stands for all jobs: the device is lost.
  void settle(int job, std::string error, Result result) {
    const std::lock_guard held(lock);
    if (job == 0) lost = true, stopped.notify_all();
    if (!listening) return;
    listener.NonBlockingCall([job, error = std::move(error), result = std::move(result)](Napi::Env env, Napi::Function call) {
      Napi::Array buffers = Napi::Array::New(env);
      for (const Bytes & bytes : result) {
        Napi::ArrayBuffer buffer = Napi::ArrayBuffer::New(env, bytes.size());
        std::copy(bytes.begin(), bytes.end(), static_cast<uint8_t *>(buffer.Data()));
        buffers.Set(buffers.Length(), buffer);
      }
      const napi_value arguments[] = {Napi::Number::New(env, job), Napi::String::New(env, error), buffers};
      // The C++ wrapper of this call aborts the process if the thread is terminated inside the listener.
      napi_call_function(env, env.Undefined(), call, std::size(arguments), arguments, nullptr);
    });
  }
};

// Never destroyed: threads may outlive the static objects.
std::mutex & channels_lock = *new std::mutex;
std::set<Channel *> & channels = *new std::set<Channel *>;
thread_local std::string logged_errors;

template <class T>
std::vector<T> numbers_of(const Napi::Value & value) {
  auto array = value.As<Napi::TypedArrayOf<T>>();
  return std::vector<T>(array.Data(), array.Data() + array.ElementLength());
}

Completion done(Result result = {}) {
  return [result = std::move(result)] { return result; };
}

Completion done_with(const std::vector<double> & numbers) {
  const auto * first = reinterpret_cast<const uint8_t *>(numbers.data());
  return done({Bytes(first, first + numbers.size() * sizeof(double))});
}

int integer(const Napi::Value & value) { return value.As<Napi::Number>().Int32Value(); }

// Each method that does work takes a job's number first, and the listener is called with it. Jobs settle in order.
class Worker : public Napi::ObjectWrap<Worker> {
 public:
  explicit Worker(const Napi::CallbackInfo & info) : ObjectWrap(info) {
    channel->listener = Napi::ThreadSafeFunction::New(
        info.Env(), info[0].As<Napi::Function>(), "luce", 0, 1, [channel = channel](Napi::Env) {
          // Without a call of `stop`, the listener is finalised only because its JavaScript thread is ending.
          if (channel->stop_listening()) channel->abandon(true);
          const std::lock_guard held(channels_lock);
          channels.erase(channel.get());
        });
    const std::lock_guard held(channels_lock);
    channels.insert(channel.get());
  }

  void open(const Napi::CallbackInfo & info) {
    submit(info, [name = info[1].ToString().Utf8Value(), threads = integer(info[2]),
                  library = info[3].ToString().Utf8Value(), exact = info[4].ToBoolean().Value()](Channel & c) {
      c.device = std::make_unique<Device>(name, threads, library, exact);
      const Kernels * kernels = c.device->kernels.get();
      if (!kernels) return done();
      return done_with({double(kernels->multiprocessors), double(kernels->capability), double(kernels->generic), double(kernels->warpgroups)});
    });
  }

  void allocate(const Napi::CallbackInfo & info) {
    const auto w = numbers_of<double>(info[2]);
    std::vector<TensorSpec> specs;
    for (size_t i = 0; i + 9 <= w.size(); i += 9)
      specs.push_back({int(w[i]), ggml_type(int(w[i + 1])), int64_t(w[i + 2]), int64_t(w[i + 3]), int64_t(w[i + 4]),
                       int64_t(w[i + 5]), Layout(int(w[i + 6])), int(w[i + 7]), size_t(w[i + 8])});
    submit(info, [id = integer(info[1]), specs](Channel & c) { return c.device->allocate(id, specs), done(); });
  }

  // Here and for `read`, the caller keeps the bytes alive until the job settles.
  void write(const Napi::CallbackInfo & info) {
    auto array = info[2].As<Napi::Uint8Array>();
    submit(info, [id = integer(info[1]), bytes = array.Data(), size = array.ByteLength()](Channel & c) {
      return c.device->write(id, bytes, size), done();
    });
  }

  void read(const Napi::CallbackInfo & info) {
    auto array = info[2].As<Napi::Uint8Array>();
    submit(info, [id = integer(info[1]), bytes = array.Data(), size = array.ByteLength()](Channel & c) {
      return c.device->read(id, bytes, size), done();
    });
  }

  void load(const Napi::CallbackInfo & info) {
    const auto w = numbers_of<double>(info[2]);
    std::vector<FileRange> ranges;
    for (size_t i = 0; i + 2 <= w.size(); i += 2) ranges.push_back({int(w[i]), size_t(w[i + 1])});
    const int32_t * cancelled = info[3].As<Napi::Int32Array>().Data();
    submit(info, [path = info[1].ToString().Utf8Value(), ranges, cancelled](Channel & c) {
      if (!__atomic_load_n(cancelled, __ATOMIC_RELAXED)) c.device->load(path, ranges);
      return done();
    });
  }

  void copy(const Napi::CallbackInfo & info) {
    submit(info, [w = numbers_of<double>(info[1])](Channel & c) {
      for (size_t i = 0; i + 5 <= w.size(); i += 5)
        c.device->copy({int(w[i]), int(w[i + 1]), size_t(w[i + 2]), size_t(w[i + 3]), size_t(w[i + 4])});
      return done();
    });
  }

  void transfer(const Napi::CallbackInfo & info) {
    const auto w = numbers_of<double>(info[1]);
    std::vector<ByteRange> ranges;
    for (size_t i = 0; i + 3 <= w.size(); i += 3) ranges.push_back({int(w[i]), size_t(w[i + 1]), size_t(w[i + 2])});
    auto array = info[2].As<Napi::Uint8Array>();
    submit(info, [ranges, bytes = array.Data(), size = array.ByteLength(), to_device = bool(info[3].ToBoolean())](Channel & c) {
      return c.device->transfer(ranges, bytes, size, to_device);
    });
  }

  void define(const Napi::CallbackInfo & info) {
    submit(info, [id = integer(info[1]), code = numbers_of<double>(info[2]), replayed = bool(info[3].ToBoolean())](
                     Channel & c) { return c.device->define(id, code, replayed), done(); });
  }

  void run(const Napi::CallbackInfo & info) {
    Step step{integer(info[1]), {}, numbers_of<int32_t>(info[3]), info[4].ToBoolean()};
    const auto inputs = info[2].As<Napi::Array>();
    for (uint32_t i = 0; i < inputs.Length(); i++) {
      const auto array = inputs.Get(i).As<Napi::TypedArray>();
      step.inputs.push_back(channel->input_copies.make(static_cast<const uint8_t *>(array.ArrayBuffer().Data()) + array.ByteOffset(), array.ByteLength()));
    }
    submit(info, [step = std::move(step)](Channel & c) mutable {
      Completion completion = c.device->run(step);
      for (Bytes & input : step.inputs) c.input_copies.give_back(std::move(input));
      return completion;
    });
  }

  void release(const Napi::CallbackInfo & info) {
    submit(info, [id = integer(info[1])](Channel & c) { return c.device->release(id), done(); });
  }

  void memory(const Napi::CallbackInfo & info) {
    submit(info, [](Channel & c) {
      size_t free, total;
      ggml_backend_dev_memory(c.device->handle, &free, &total);
      return done_with({double(free), double(total), double(c.device->arena_bytes()), double(c.device->pageable_bytes())});
    });
  }

  void bus_address(const Napi::CallbackInfo & info) {
    submit(info, [](Channel & c) {
      ggml_backend_dev_props properties;
      ggml_backend_dev_get_props(c.device->handle, &properties);
      const std::string address = properties.device_id ? properties.device_id : "";
      return done(Result{Bytes(address.begin(), address.end())});
    });
  }

  void declined(const Napi::CallbackInfo & info) {
    submit(info, [](Channel & c) {
      Result names;
      for (const std::string & name : c.device->declined) names.emplace_back(name.begin(), name.end());
      return done(std::move(names));
    });
  }

  // The completion thread destroys the device, after all jobs that still read from it.
  void close(const Napi::CallbackInfo & info) {
    submit(info, [](Channel & c) -> Completion { return [&c] { return c.device.reset(), Result(); }; });
  }

  void stop(const Napi::CallbackInfo &) {
    if (channel->stop_listening()) channel->listener.Release();
  }

  void abandon(const Napi::CallbackInfo &) { channel->abandon(false); }

  void keep_alive(const Napi::CallbackInfo & info) {
    if (info[0].ToBoolean()) channel->listener.Ref(info.Env());
    else channel->listener.Unref(info.Env());
  }

  Napi::Value begin_range(const Napi::CallbackInfo & info) {
    return Napi::BigInt::New(info.Env(), channel->device->kernels->begin_range(info[0].ToString().Utf8Value().c_str()));
  }

  void end_range(const Napi::CallbackInfo & info) {
    bool exact;
    channel->device->kernels->end_range(info[0].As<Napi::BigInt>().Uint64Value(&exact));
  }

 private:
  void submit(const Napi::CallbackInfo & info, std::function<Completion(Channel &)> work) {
    channel->jobs.push([channel = channel, job = integer(info[0]), work = std::move(work)] {
      if (channel->abandoned) return;
      own_channel = channel.get();
      logged_errors.clear();
      Completion completion;
      channel->working = true;
      try {
        completion = work(*channel);
      } catch (...) {
        completion = [error = std::current_exception()]() -> Result { std::rethrow_exception(error); };
      }
      channel->working = false;
      channel->completions.push([channel, job, completion = std::move(completion)] {
        own_channel = channel.get();
        try {
          channel->settle(job, "", completion());
        } catch (const std::exception & error) {
          channel->settle(job, error.what(), {});
        }
      });
    });
  }

  std::shared_ptr<Channel> channel = std::make_shared<Channel>();
};

}  // namespace

Napi::Function define_worker(Napi::Env env) {
  return Worker::DefineClass(env, "Worker", {
      Worker::InstanceMethod<&Worker::open>("open"),
      Worker::InstanceMethod<&Worker::allocate>("allocate"),
      Worker::InstanceMethod<&Worker::write>("write"),
      Worker::InstanceMethod<&Worker::read>("read"),
      Worker::InstanceMethod<&Worker::load>("load"),
      Worker::InstanceMethod<&Worker::copy>("copy"),
      Worker::InstanceMethod<&Worker::transfer>("transfer"),
      Worker::InstanceMethod<&Worker::define>("define"),
      Worker::InstanceMethod<&Worker::run>("run"),
      Worker::InstanceMethod<&Worker::release>("release"),
      Worker::InstanceMethod<&Worker::memory>("memory"),
      Worker::InstanceMethod<&Worker::bus_address>("busAddress"),
      Worker::InstanceMethod<&Worker::declined>("declined"),
      Worker::InstanceMethod<&Worker::close>("close"),
      Worker::InstanceMethod<&Worker::stop>("stop"),
      Worker::InstanceMethod<&Worker::abandon>("abandon"),
      Worker::InstanceMethod<&Worker::keep_alive>("keepAlive"),
      Worker::InstanceMethod<&Worker::begin_range>("beginRange"),
      Worker::InstanceMethod<&Worker::end_range>("endRange"),
  });
}

void note_error(const char * text) { logged_errors += text; }

// A thread of ggml's CPU pool can't be traced to its worker, so every worker that is computing is told.
void report_lost_device(const std::string & message) {
  const std::lock_guard held(channels_lock);
  for (Channel * channel : channels)
    if (own_channel ? channel == own_channel : channel->working.load()) channel->settle(0, logged_errors + message, {});
}

}  // namespace luce
