#!/usr/bin/env bash
# usage: run.sh TARGET SECONDS   collects faults in artifacts/TARGET, and fails if there are any
#        run.sh TARGET FILE      runs one input again
set -euo pipefail
cd "$(dirname "$0")"
# Sanitizers need a nightly compiler. The dev profile checks for overflow, and is quick to rebuild.
fuzz=(cargo fuzz run --sanitizer none --dev --target-dir ../target/fuzz --features libfuzzer-sys/link_libfuzzer "$1")
if [[ ! $2 =~ ^[0-9]+$ ]]; then
  exec "${fuzz[@]}" "$(cd "$OLDPWD" && realpath "$2")"
fi
mkdir -p "artifacts/$1"
# The default schedule takes most of the time on targets this large.
WHYDIFF_FUZZ_PANICS=$PWD/artifacts/$1 "${fuzz[@]}" -- -max_total_time="$2" -timeout=5 -rss_limit_mb=1500 \
  -entropic=0 -fork=1 -ignore_crashes=1 -ignore_timeouts=1 -ignore_ooms=1
! find "artifacts/$1" -type f | grep .
