// Runs a block as fibers. A wave runs until all its lanes wait at a barrier or have ended, so waves are as far out of
// step as they can be, and a missing barrier shows. A wave is one warp, or on some of AMD's cards two.
#include "gpu/emulator/simt.h"

#include <algorithm>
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
const AmdChip * amd_chip;

namespace {

enum class State { ready, exchanging, at_barrier, ended };

struct Fiber {
  void * stack;
  State state;
  int barrier_line;
};

// Not a power of two, which would put all stacks in the same cache sets.
constexpr int stack_words = 4096 + 24;

Fiber fibers[max_block_threads];
void * scheduler;
const std::function<void()> * running;
std::vector<float4> shared;
int wave_lanes, running_wave;
// Each wave has two sets, since a lane may pass its next value before a later one has read this.
uint64_t exchanged[max_block_threads / 32][2][64];
int turns[max_block_threads / 32];

void pause(State state) {
  Fiber & fiber = fibers[threadIdx.x];
  fiber.state = state;
  luce_switch_fiber(&fiber.stack, scheduler);
}

void enter() {
  (*running)();
  pause(State::ended);
}

// Runs each lane of a warp up to its next pause, and gives whether that is an exchange. Lanes that wait at a barrier
// stay there unless it has `opened`.
bool run_warp(unsigned first, bool opened) {
  int exchanging = 0;
  for (threadIdx.x = first; threadIdx.x < first + 32; threadIdx.x++) {
    Fiber & fiber = fibers[threadIdx.x];
    if (fiber.state != State::ended && (opened || fiber.state != State::at_barrier)) luce_switch_fiber(&scheduler, fiber.stack);
    exchanging += fiber.state == State::exchanging;
  }
  if (exchanging % 32) throw std::runtime_error("only some lanes of a warp reached an exchange");
  return exchanging;
}

// On AMD's cards a barrier counts waves, so one whose lanes took different branches to
// two barriers would be counted twice.
bool waits_at_barrier(const Fiber * first, const Fiber * end) {
  const Fiber * waiting = nullptr;
  for (const Fiber * fiber = first; fiber < end; fiber++) {
    if (fiber->state != State::at_barrier) continue;
    if (amd_chip && waiting && waiting->barrier_line != fiber->barrier_line) throw std::runtime_error("the lanes of a wave reached different barriers");
    waiting = fiber;
  }
  return waiting;
}

// Gives whether any lane is left.
bool run_wave() {
  const unsigned first = running_wave * wave_lanes, end = std::min(first + wave_lanes, blockDim.x);
  for (bool opened = true;; opened = false) {
    bool exchanges[2] = {};
    for (unsigned lane = first; lane < end; lane += 32) exchanges[(lane - first) / 32] = run_warp(lane, opened);
    if (!exchanges[0] && !exchanges[1]) return waits_at_barrier(fibers + first, fibers + end);
    for (int half = 0; half < wave_lanes / 32; half++)
      if (!exchanges[half]) std::fill_n(exchanged[running_wave][turns[running_wave]] + 32 * half, 32, 0);
    turns[running_wave] ^= 1;
  }
}

}  // namespace

char * shared_memory() { return reinterpret_cast<char *>(shared.data()); }

void __syncthreads(int line) { fibers[threadIdx.x].barrier_line = line, pause(State::at_barrier); }

const uint64_t * exchange_in_wave(uint64_t value) {
  uint64_t * values = exchanged[running_wave][turns[running_wave]];
  values[threadIdx.x & (wave_lanes - 1)] = value;
  pause(State::exchanging);
  return values;
}

const uint64_t * exchange(uint64_t value) { return exchange_in_wave(value) + (threadIdx.x & (wave_lanes - 32)); }

void emulate(const AmdChip * chip, Place grid, int threads, int shared_bytes, const std::function<void()> & kernel) {
  static std::mutex lock;
  static const std::unique_ptr<void *[]> stacks(new void *[max_block_threads * stack_words]);
  const std::lock_guard held(lock);
  gridDim = grid, blockDim = {unsigned(threads), 1}, running = &kernel;
  amd_chip = chip, wave_lanes = chip ? chip->wave_lanes : 32;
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
        for (running_wave = 0; running_wave * wave_lanes < threads; running_wave++) left |= run_wave();
      }
    }
}

}  // namespace luce::gpu
