#!/usr/bin/env bash
# usage: check.sh [git] [crates] [deb]
# Installs the last commit in each way that is named, outside the checkout, and runs the README's example with it.
# `deb` needs root and lintian, and removes the package again.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
git clone -q "$root" source
source/examples/make.sh example

# The libraries are the checkout's own builds, and our crates are not optimised, so that this takes a minute.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target}
install=(cargo install -q --debug --locked --config profile.dev.opt-level=1 --config profile.dev.debug=false)
install+=(--config profile.dev.incremental=false)
for crate in source/crates/*; do
  install+=(--config "profile.dev.package.${crate##*/}.opt-level=0")
done

run_example() {
  "$1" example/old.tar example/new.tar >report && exit 1 || [ $? = 1 ]
  grep -F "$(grep -m1 'explain every difference' source/README.md)" report
  grep -F "$(grep -m1 '^1\. ' source/README.md)" report
}

from_git() {
  "${install[@]}" --root git --git "file://$work/source" whydiff
  run_example git/bin/whydiff
}

from_crates() {
  (cd source && cargo package -q --no-verify --target-dir "$work")
  local patches=() archive folder
  for archive in package/*.crate; do
    tar -xf "$archive"
    folder=$(basename "$archive" .crate)
    cmp "$folder/LICENSE-MIT" source/LICENSE-MIT
    cmp "$folder/LICENSE-APACHE" source/LICENSE-APACHE
    [ "${folder%-*}" = whydiff ] || patches+=(--config "patch.crates-io.${folder%-*}.path='$work/$folder'")
  done
  test -s whydiff-mir-*/LICENSE-LLVM-EXCEPTION
  "${install[@]}" --root crates --path whydiff-[0-9]* "${patches[@]}"
  run_example crates/bin/whydiff
}

from_deb() {
  if dpkg -s whydiff >/dev/null 2>&1; then
    echo "whydiff is installed as a package, and this would remove it" >&2
    exit 1
  fi
  cargo build -q --locked --manifest-path "$root/Cargo.toml"
  DEBFULLNAME=$(git -C source log -1 --format=%cn) DEBEMAIL=$(git -C source log -1 --format=%ce) \
    source/packaging/deb.py --binary "$CARGO_TARGET_DIR/debug/whydiff" --output .
  lintian --allow-root --fail-on error,warning whydiff_*.deb
  trap 'dpkg --purge whydiff; rm -rf "$work"' EXIT
  dpkg --path-include='*' --install whydiff_*.deb
  run_example /usr/bin/whydiff
  man whydiff-mir-reduce | grep EXAMPLES
  bash -c 'source /usr/share/bash-completion/completions/whydiff
    COMP_WORDS=(whydiff mir val) COMP_CWORD=2; _whydiff whydiff val mir; echo "${COMPREPLY[@]}"' | grep validate
  fish -c 'complete -C "whydiff mir val"' | grep validate
  zsh -c 'autoload compinit; compinit -D -u; echo $_comps[whydiff]; autoload +X _whydiff' | grep _whydiff
}

(($#)) || set -- git crates deb
for way; do
  "from_$way"
done
