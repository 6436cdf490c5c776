#!/bin/sh
# usage: make.sh FOLDER
# Builds one small program twice, as FOLDER/old.tar and FOLDER/new.tar. The second has another date and one real change.
set -eu
mkdir -p "$1/old" "$1/new"
source=$(dirname "$0")/greet.c
cc -O2 -DBUILT='"May 1 2025"' -DLIMIT=3 "$source" -o "$1/old/greet"
cc -O2 -DBUILT='"September 30 2026"' -DLIMIT=300 "$source" -o "$1/new/greet"
touch -t 202505010900 "$1/old/greet"
touch -t 202609301700 "$1/new/greet"
tar -C "$1/old" -cf "$1/old.tar" greet
tar -C "$1/new" -cf "$1/new.tar" greet
