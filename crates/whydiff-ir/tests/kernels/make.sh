#!/usr/bin/env bash
# Compiles kernels.cl to the bitcode beside it.
set -euo pipefail
cd "$(dirname "$0")"
common=(-cl-std=CL1.2 -emit-llvm -c kernels.cl -fdebug-compilation-dir=.)
clang-22 --target=spir64 -O2 -g "${common[@]}" -o spir64.bc
clang-22 --target=spir64 -O0 "${common[@]}" -o spir64-O0.bc
clang-22 --target=amdgcn-amd-amdhsa -mcpu=gfx900 -nogpulib -O2 "${common[@]}" -o amdgcn.bc
clang-22 --target=amdgcn-amd-amdhsa -mcpu=gfx900 -nogpulib -O0 "${common[@]}" -o amdgcn-O0.bc
