#!/usr/bin/env python3
"""Checks that a change too long to list is still named and counted, and that short changes are listed beside it."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

LONG = 600_000


def library(path: Path, register: str) -> Path:
    function = ".globl {0}\n.type {0},@function\n{0}:\n.rept {1}\ninc %{2}\n.endr\nret\n.size {0},.-{0}\n"
    source = function.format("long", LONG, register) + function.format("short", 1, register)
    subprocess.run(["gcc", "-shared", "-nostdlib", "-xassembler", "-", "-o", path], input=source, text=True, check=True)
    return path


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        pair = [library(Path(scratch) / name, name) for name in ("eax", "ecx")]
        brief, full = (
            json.loads(subprocess.run([sys.argv[1], *flags, "--json", "-", *pair], capture_output=True).stdout)
            for flags in ([], ["--full"])
        )
    for report in brief, full:
        assert [cause["places"] for cause in report["causes"]] == [[[".text", "long"], [".text", "short"]]]
    long, short = brief["details"][0]["details"]
    assert long["comments"] == ["1,200,000 instructions removed or added, which --full lists"], long
    assert short["unified_diff"].count("inc") == 2
    assert full["details"][0]["details"][0]["unified_diff"].count("inc") == 2 * LONG
    print("passed")


if __name__ == "__main__":
    main()
