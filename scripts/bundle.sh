#!/usr/bin/env bash
# Packs Luce for a Linux x64 machine that has a GPU but no Node and no network.
#   scripts/bundle.sh FOLDER [FILE...]
# Each FILE, such as libggml-cuda.so or llama-server, joins the native build's libraries. There, `. FOLDER/env.sh`
# unpacks it all and puts `luce`, `probe`, `agreement`, `schema-cost` and the files on the PATH.
# With LUCE_BUNDLE_IMAGES=1, images.tar.xz holds sharp. A bundle without that file serves only text.
# Build for the other machine's processor first: LUCE_CMAKE_OPTIONS=LUCE_CPU_FLAGS=-march=x86-64-v3.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
out=$1
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
package() { echo "$root"/node_modules/.pnpm/"$1"@*/node_modules/"$1"; }

mkdir -p "$out" "$stage"/{bin,dist,build/Release,node_modules/tokenizers}
"$(package esbuild)/bin/esbuild" --bundle --platform=node --format=esm --conditions=luce-source --log-level=warning \
  --external:tokenizers --external:sharp --outdir="$stage/dist" --out-extension:.js=.mjs \
  --banner:js='import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);' \
  luce="$root/packages/server/src/cli.ts" probe="$root/scripts/probe.ts" agreement="$root/scripts/agreement.ts" \
  schema-cost="$root/scripts/trials/schema-cost.ts" resume="$root/scripts/trials/resume.ts" \
  chat-worker="$root/packages/qwen/src/frontend/chat/worker.ts" grammar-worker="$root/packages/qwen/src/frontend/grammar/worker.ts"
echo '{ "imports": { "#*": "./dist/*.mjs" } }' > "$stage/package.json"
for name in luce probe agreement schema-cost resume; do
  printf '#!/bin/sh\nexec node "$(dirname "$0")/../dist/%s.mjs" "$@"\n' $name > "$stage/bin/$name"
  chmod +x "$stage/bin/$name"
done
cp -rL "$(package node-gyp-build)" "$stage/node_modules"
cp "$root/packages/llguidance/build/llguidance.node" "$stage/build"
cp "$(package tokenizers)"/{index.js,package.json,*.linux-x64-gnu.node} "$stage/node_modules/tokenizers"
cp "$root"/packages/ggml/build/Release/{luce.node,libggml*.so} "$stage/build/Release"
[ $# -lt 2 ] || cp "${@:2}" "$stage/build/Release"
tar -C "$stage" -cf - . | xz -T0 -2 > "$out/luce.tar.xz"
if [ "${LUCE_BUNDLE_IMAGES:-0}" = 1 ]; then
  # pnpm links sharp's dependencies beside it, libvips among them.
  tar -C "$(dirname "$(package sharp)")/.." -chf - --exclude='*.md' --exclude='*.d.*ts' --exclude='*.[ch]' --exclude='*.cc' \
    node_modules/{sharp,semver,detect-libc,@img/{colour,sharp-linux-x64,sharp-libvips-linux-x64}} |
    xz --x86 --lzma2=preset=9e,dict=32MiB > "$out/images.tar.xz"
fi
[ -f "$out/node.xz" ] || xz -T0 -4 < "$(cd "$root" && node_modules/.bin/node -p process.execPath)" > "$out/node.xz"

cat > "$out/env.sh" <<'END'
export LUCE_BUNDLE=${LUCE_BUNDLE:-/tmp/luce}
mkdir -p "$LUCE_BUNDLE/bin"
for archive in "$(dirname "${BASH_SOURCE[0]}")"/*.tar.xz; do tar -C "$LUCE_BUNDLE" -xf "$archive" & done
xz -T0 -dc "$(dirname "${BASH_SOURCE[0]}")/node.xz" > "$LUCE_BUNDLE/bin/node" && chmod +x "$LUCE_BUNDLE/bin/node"
wait
export PATH=$LUCE_BUNDLE/bin:$LUCE_BUNDLE/build/Release:$PATH
END
