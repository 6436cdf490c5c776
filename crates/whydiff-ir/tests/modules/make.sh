#!/usr/bin/env bash
# Makes the bitcode beside it, and llvm-dis's text of each.
set -euo pipefail
cd "$(dirname "$0")"
opt-22 -module-hash rare.ll -o rare.bc
for step in 0 1; do
  common=(--target=x86_64-linux-gnu -DSTEP="$step" -c steps.c -fdebug-compilation-dir=/build)
  clang-22 -O1 -emit-llvm "${common[@]}" -o "plain-$step.bc"
  clang-14 -O1 -flto=thin "${common[@]}" -o "thin-$step.bc"
done
clang-14 -O1 -g -emit-llvm "${common[@]}" -o debug-14.bc
clang-22 -O1 -g -emit-llvm "${common[@]}" -o debug-22.bc
for version in 14 22; do "llvm-dis-$version" "debug-$version.bc"; done
