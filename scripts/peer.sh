#!/usr/bin/env bash
# Builds the peer of the benchmarks, llama-server, and ggml's CUDA back end for an H100, from the pinned source.
#   scripts/peer.sh FOLDER
# It needs nvcc and Ninja, but no GPU. FOLDER/build/bin then holds the files for scripts/bundle.sh.
# Kernels that no benchmark runs are left out, which halves the build: attention for heads other than the text model's
# 256, a draft's 128 and the vision tower's 72, attention over a quantised KV cache, and products of a few rare weight types.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "$1" && cd "$1"
kernels=source/ggml/src/ggml-cuda

if [ ! -d source ]; then
  cp -rL "$root/vendor/llama.cpp" source
  touch $kernels/left-out.cu
  (
    cd $kernels/template-instances
    sed -i '/^DECL_FATTN_\(MMA_F16\|VEC\)_CASE(/{/(\(256\|128\),/!d}' fattn-mma-* fattn-vec-*
    sed -i '/^DECL_/{/F16, *GGML_TYPE_F16/!d}' fattn-vec-*
    sed -i '/^DECL_/{/(\(256\|72\),/!d}' fattn-tile-*
    sed -i '/^DECL_/d' mmq-instance-{iq1_s,nvfp4,q1_0,q2_0,q4_1,q5_0,q5_1}.cu
    grep -L '^DECL_' ./*.cu | xargs truncate -s 0
  )
fi

cmake -S source -B build -G Ninja -DCMAKE_BUILD_TYPE=Release -DCMAKE_CUDA_HOST_COMPILER=/usr/bin/g++ \
  -DGGML_CUDA=ON -DCMAKE_CUDA_ARCHITECTURES=90-real -DGGML_NATIVE=OFF -DGGML_AVX2=ON -DGGML_CUDA_NCCL=OFF \
  -DGGML_CUDA_COMPRESSION_MODE=none -DGGML_BACKEND_DL=ON -DGGML_CCACHE=OFF -DCMAKE_BUILD_RPATH_USE_ORIGIN=ON \
  -DCMAKE_PLATFORM_NO_VERSIONED_SONAME=ON -DLLAMA_OPENSSL=OFF -DLLAMA_USE_PREBUILT_UI=OFF -DLLAMA_BUILD_TESTS=OFF \
  -DLLAMA_BUILD_EXAMPLES=OFF -DLLAMA_BUILD_APP=OFF
cmake --build build --parallel "$(nproc)" --target ggml-cuda

# The back end still calls what was left out, and would not load. Such a call ends the process.
nm -uj build/bin/libggml-cuda.so | grep -E '^_Z.*(flash_attn_ext|mul_mat_q_case)' |
  sed 's/.*/extern "C" void &() { __builtin_trap(); }/' >> $kernels/left-out.cu || true
cmake --build build --parallel "$(nproc)" --target ggml-cuda ggml-cpu llama-server
