# Builds each back end where its toolchain is, then packs, checks and publishes. See docs/releasing.md.
name: release

on:
  workflow_dispatch:
    inputs:
      publish:
        description: Publish the versions that npm doesn't have yet
        type: boolean
        default: false

permissions:
  contents: read

jobs:
  prebuild:
    strategy:
      matrix:
        # `scripts/release/portability.ts` checks what each prebuild needs of the C library. One made with the first
        # release of ROCm 7 loads with the later ones.
        include:
          - { backend: cpu, image: "debian:12" }
          - { backend: cuda, image: "nvidia/cuda:13.0.1-devel-ubuntu22.04" }
          - { backend: hip, image: "rocm/dev-ubuntu-22.04:7.0", packages: hipblas-dev rocblas-dev }
          - { backend: vulkan, image: "debian:13", packages: glslc libvulkan-dev spirv-headers }
    runs-on: ubuntu-24.04
    container: ${{ matrix.image }}
    timeout-minutes: 360
    steps:
      - run: apt-get update -q && apt-get install -qy git cmake build-essential ${{ matrix.packages }}
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 24 }
      - run: npx -y pnpm@12.30.1 install --frozen-lockfile
      - run: node scripts/release.ts --prebuild ${{ matrix.backend }} --no-pack
      - run: scripts/hip-report.sh
        if: matrix.backend == 'hip'
        env: { HIPCXX: /opt/rocm/llvm/bin/clang++ }
      - run: tar -cf ${{ matrix.backend }}.tar packages/*/prebuilds
      - uses: actions/upload-artifact@v4
        with: { name: "${{ matrix.backend }}", path: "${{ matrix.backend }}.tar" }

  release:
    needs: prebuild
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with: { fetch-depth: 0 }
      - uses: actions/setup-node@v4
        with: { node-version: 24 }
      - uses: actions/download-artifact@v4
        with: { path: .release/parts, merge-multiple: true }
      - run: for part in .release/parts/*.tar; do tar -xf "$part"; done
      - run: npx -y pnpm@12.30.1 install --frozen-lockfile
      - run: npm config set "$(npm config get registry | sed 's/^https://'):_authToken" "$NPM_TOKEN"
        if: inputs.publish
        env: { NPM_TOKEN: "${{ secrets.NPM_TOKEN }}" }
      - run: node scripts/release.ts --test ${{ inputs.publish && '--publish' || '' }}
