// A function that a library of GPU kernels may have beside those of `ops/kernels.h`.
#pragma once

#include "ops/kernels.h"

// Whether ggml's back end would hand this node to a BLAS library that has no kernels for the card, and so end the process.
extern "C" bool luce_stock_needs_missing_blas(const luce::Kernels * kernels, ggml_backend_t backend, const ggml_tensor * node);
