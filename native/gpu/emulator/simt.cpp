// Runs a block as fibers. A warp runs until all its lanes wait at a barrier or have ended, so warps are as far out of
// step as they can be, and a missing barrier shows.
#include "gpu/emulator/simt.h"

#include <memory>
#include <mutex>
#include <stdexcept>
#include <vector>

// Saves the callee-saved registers of x86-64 and the stack pointer, and resumes another stack.
extern "C" void luce_switch_fiber(void ** saved, void * resumed);
asm(R"(
  .text
  .hidden luce_switch_fiber
  .globl luce_switch_fiber
luce_switch_fiber:
  push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx
  pop %rax
  jmp *%rax
)");

namespace luce::gpu {

Place threadIdx, blockIdx, blockDim, gridDim;

namespace {

enum class State { ready, exchanging, at_barrier, ended };

struct Fiber {
  void * stack;
  State state;
  int exchanges;
};

// Not a power of two, which would put all stacks in the same cache sets.
constexpr int most_threads = 1024, stack_words = 4096 + 24;

Fiber fibers[most_threads];
void * scheduler;
const std::function<void()> * running;
std::vector<float4> shared;
// Two sets, since a lane may pass its next value before a later one has read this.
uint64_t exchanged[most_threads / 32][2][32];

void pause(State state) {
  Fiber & fiber = fibers[threadIdx.x];
  fiber.state = state;
  luce_switch_fiber(&fiber.stack, scheduler);
}

void enter() {
  (*running)();
  pause(State::ended);
}

// Gives whether any lane is left.
bool run_warp(int warp) {
  for (;;) {
    int counts[4] = {};
    for (threadIdx.x = 32 * warp; int(threadIdx.x) < 32 * (warp + 1); threadIdx.x++) {
      if (fibers[threadIdx.x].state != State::ended) luce_switch_fiber(&scheduler, fibers[threadIdx.x].stack);
      counts[int(fibers[threadIdx.x].state)]++;
    }
    if (counts[int(State::exchanging)] == 0) return counts[int(State::at_barrier)] > 0;
    if (counts[int(State::exchanging)] != 32) throw std::runtime_error("only some lanes of a warp reached an exchange");
  }
}

}  // namespace

char * shared_memory() { return reinterpret_cast<char *>(shared.data()); }

void __syncthreads() { pause(State::at_barrier); }

const uint64_t * exchange(uint64_t value) {
  uint64_t * values = exchanged[threadIdx.x / 32][fibers[threadIdx.x].exchanges++ % 2];
  values[threadIdx.x % 32] = value;
  pause(State::exchanging);
  return values;
}

void emulate(Place grid, int threads, int shared_bytes, const std::function<void()> & kernel) {
  static std::mutex lock;
  static const std::unique_ptr<void *[]> stacks(new void *[most_threads * stack_words]);
  const std::lock_guard held(lock);
  gridDim = grid, blockDim = {unsigned(threads), 1}, running = &kernel;
  shared.resize(shared_bytes / 16 + 1);
  for (blockIdx.y = 0; blockIdx.y < grid.y; blockIdx.y++)
    for (blockIdx.x = 0; blockIdx.x < grid.x; blockIdx.x++) {
      std::memset(shared_memory(), 0xff, shared_bytes);  // NaN, in F16 and F32
      for (int i = 0; i < threads; i++) {
        // Six registers, the address to resume at, and a word that aligns the stack as a call would.
        void ** top = stacks.get() + (i + 1) * stack_words;
        top[-2] = reinterpret_cast<void *>(enter);
        fibers[i] = {top - 8, State::ready, 0};
      }
      for (bool left = true; left;) {
        left = false;
        for (int warp = 0; warp < threads / 32; warp++) left |= run_warp(warp);
      }
    }
}

}  // namespace luce::gpu
