#!/usr/bin/env python3
"""Times the tables and dumps of `whydiff show` against binutils, on LLVM's library. Needs libllvm22."""

from pathlib import Path

import harness

JOBS = [
    ("--headers", "readelf -edVnW"),
    ("--symbols", "readelf -sWC"),
    ("--relocations", "readelf -rW"),
    ("--unwind", "readelf -wf"),
    ("--strings", "strings"),
    ("--section .rodata", "objdump -s -j .rodata"),
    ("--function LLVMAddGlobal", "objdump --disassemble=LLVMAddGlobal"),
]


def main() -> None:
    whydiff = harness.arguments(__doc__).parse_args().whydiff
    library = next(Path("/usr/lib").glob("*/libLLVM.so.22*"))
    rows = []
    for option, peer in JOBS:
        ours = harness.measure([whydiff, "show", *option.split(), library]).seconds
        theirs = harness.measure([*peer.split(), library]).seconds
        rows.append([f"`{option}`", f"{ours:.3f} s", f"`{peer}`: {theirs:.3f} s", f"{theirs / ours:.1f}x"])
    harness.print_table(["Option", "whydiff", "Peer", "Ratio"], rows)


if __name__ == "__main__":
    main()
