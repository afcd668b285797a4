#include "addon/guard.h"

#include <chrono>
#include <csetjmp>
#include <stdexcept>
#include <thread>

#include "ggml.h"

namespace luce {
namespace {

thread_local std::jmp_buf * landing = nullptr;
thread_local std::string failure;
void (*report_abort)(const std::string &) = nullptr;

void on_abort(const char * located) {
  failure = located;
  failure.erase(0, failure.rfind('/', failure.find(':')) + 1);  // the build machine's folders
  if (landing) std::longjmp(*landing, 1);
  report_abort(failure);
  for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
}

}  // namespace

void guarded(const std::function<void()> & work) {
  std::jmp_buf here;
  struct Scope {
    ~Scope() { landing = nullptr; }
  } scope;
  landing = &here;
  if (setjmp(here)) throw std::runtime_error("ggml refused: " + failure);
  work();
}

void catch_aborts(void (*report)(const std::string &)) {
  report_abort = report;
  ggml_set_abort_callback(on_abort);
}

}  // namespace luce
