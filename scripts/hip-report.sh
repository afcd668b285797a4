#!/usr/bin/env bash
# Compiles Luce's kernels for AMD's targets, and fails if one spills or if RDNA3 lacks its matrix instruction.
#   scripts/hip-report.sh [TARGET...]
# HIPCXX names a clang that has HIP. Shared memory is sized at launch, where the emulator holds it to 64 KiB.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
ggml=$root/vendor/llama.cpp/ggml
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
[ $# -gt 0 ] || set -- gfx1151 gfx1100 gfx906

status=0
for target in "$@"; do
  mkdir "$work/$target"
  printf '%s\0' "$root"/native/gpu/{,generic/}*.cu | xargs -0 -P "$(nproc)" -I {} sh -c \
    '"$0" -x hip --offload-arch="$1" --offload-device-only -S -O3 -std=c++17 -fno-strict-aliasing -w -I "$2/native" \
      -I "$3/include" -I "$3/src" -o "$(mktemp -p "$4")" "$5"' "${HIPCXX:-clang++}" "$target" "$root" "$ggml" "$work/$target" {}
  cat "$work/$target"/* | awk -v target="$target" '
    /^\tv_wmma/ { matrix++ }
    $1 == ".name:" { name = $2; kernels++ }
    $1 == ".private_segment_fixed_size:" && $2 > 0 { print target ": " name " has " $2 " bytes of scratch memory"; failed = 1 }
    $1 == ".vgpr_count:" && $2 > most { most = $2 }
    $1 == ".wavefront_size:" { wave = $2 }
    END {
      print target ": " kernels " kernels, waves of " wave ", up to " most " registers, " matrix + 0 " matrix instructions"
      exit failed || (target ~ /^gfx11/ && !matrix)
    }' || status=1
done

# The calls to the runtime and to hipBLAS are the same for every target.
for source in "$root"/native/gpu/{runtime,hip}/*.cu; do
  "${HIPCXX:-clang++}" -x hip --offload-arch="$1" -fsyntax-only -std=c++17 -w -DGGML_USE_HIP -DHIPBLAS_V2 \
    -I "$root/native" -I "$ggml/include" -I "$ggml/src" "$source"
done
exit $status
