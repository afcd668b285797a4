#pragma once

#include <napi.h>

#include <string>

namespace luce {

// The JavaScript class that owns a device and its threads; `native.ts` in @luce/ggml types it.
Napi::Function define_worker(Napi::Env env);

// Reports a lost device to the worker for which the calling thread computes.
void report_lost_device(const std::string & message);

// Keeps what ggml logged as an error, which is where it says why a device failed.
void note_error(const char * text);

}  // namespace luce
