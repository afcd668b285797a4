#!/usr/bin/env bash
# Compiles Luce's kernels for AMD's targets. It fails if one spills, or if a target lacks the instruction that it is for.
#   scripts/hip-report.sh [TARGET...]
# HIPCXX names a clang that has HIP. Shared memory is sized at launch, where the emulator holds it to 64 KiB.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
ggml=$root/vendor/llama.cpp/ggml
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
[ $# -gt 0 ] || set -- gfx1151 gfx1100 gfx1201 gfx906
compile=("${HIPCXX:-clang++}" -x hip -std=c++17 -w -I "$root/native" -I "$ggml/include" -I "$ggml/src")

# ROCm 6.4's headers need this macro, which LLVM 22 no longer defines.
wave_size() { echo "-D__AMDGCN_WAVEFRONT_SIZE=$([[ $1 == gfx9* ]] && echo 64 || echo 32)"; }

for target in "$@"; do
  for source in "$root"/native/gpu/{,generic/}*.cu; do
    printf '%s\0' --offload-arch="$target" "$(wave_size "$target")" -o "$work/$target.$(basename "$(dirname "$source")").$(basename "$source").s" "$source"
  done
done | xargs -0 -n 5 -P "$(nproc)" "${compile[@]}" --offload-device-only -S -O3 -fno-strict-aliasing

status=0
for target in "$@"; do
  cat "$work/$target".* | awk -v target="$target" '
    /^\tv_wmma/ { matrix++ }
    /^\tv_dot4_i32_i/ { integer++ }
    $1 == ".name:" { name = $2; kernels++ }
    $1 == ".private_segment_fixed_size:" && $2 > 0 { print target ": " name " has " $2 " bytes of scratch memory"; failed = 1 }
    $1 == ".vgpr_spill_count:" && $2 > 0 { print target ": " name " spills " $2 " registers"; failed = 1 }
    $1 == ".vgpr_count:" && $2 > most { most = $2 }
    $1 == ".wavefront_size:" { wave = $2 }
    END {
      print target ": " kernels " kernels, waves of " wave ", up to " most " registers, " matrix + 0 " matrix instructions, " integer + 0 " integer dot products"
      exit failed || (target ~ /^gfx1[12]/ && !matrix) || (target == "gfx906" && !integer)
    }' || status=1
done

# The calls to the runtime and to hipBLAS are the same for every target.
printf '%s\0' "$root"/native/gpu/{runtime,hip}/*.cu | xargs -0 -n 1 -P "$(nproc)" \
  "${compile[@]}" --offload-arch="$1" "$(wave_size "$1")" -fsyntax-only -DGGML_USE_HIP -DHIPBLAS_V2 -DLUCE_HIP_TARGETS="\"$1\""
exit $status
