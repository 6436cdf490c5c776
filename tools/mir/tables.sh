#!/usr/bin/env bash
# Writes crates/whydiff-mir/tables/*.zst. Needs Debian's llvm-22-dev, g++ and zstd.
set -euo pipefail
here=$(dirname "$0")
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
# shellcheck disable=SC2046
g++ -w $(llvm-config-22 --cxxflags) "$here/tables.cpp" $(llvm-config-22 --ldflags --libs) -o "$work/tables"

table() {
  "$work/tables" "${@:2}" >"$work/$1"
  zstd -19 -qf --no-check "$work/$1" -o "$here/../../crates/whydiff-mir/tables/$1.zst"
}

table riscv rv64=riscv64//+d rv32=riscv32//+d
table x86 64=x86_64-linux-gnu//+avx512f,+egpr x32=x86_64-linux-gnux32//+avx512f,+egpr 32=i686-linux-gnu//+avx512f
table aarch64 64=aarch64-linux-gnu//+sve2,+sme2
gpu=amdgcn-amd-amdhsa
table amdgpu agpr-aligned=$gpu/gfx950/ wave64=$gpu/gfx908/ wave32=$gpu/gfx1100/ aligned=$gpu/gfx1250/
