#!/usr/bin/env bash
# Prints the report that version-1.json holds. That file stands for reports that users have stored: keep it as it is,
# and add a new one for each new format. Usage: version-1.sh /path/to/whydiff
set -euo pipefail
work=$(mktemp -d) && trap 'rm -r "$work"' EXIT && cd "$work"
for side in 1 2; do
  mkdir -p "$side/inner"
  printf 'built 202%s-01-01 in /build/%s/p\nlimit = %s\n' $side $side $side >"$side/notes"
  echo $side >"$side/inner/deep"
  tar -C "$side" --owner=0 --group=0 --mtime=@0 -cf "$side/inner.tar" inner/deep
  tar -C "$side" --owner=0 --group=0 --mtime=@$side -c notes inner.tar | gzip -n >"$side.tar.gz"
done
"$1" --max-container-depth 3 --json - 1.tar.gz 2.tar.gz || [ $? = 1 ]
