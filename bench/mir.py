#!/usr/bin/env python3
"""Times `whydiff mir verify`, `opt` and `reduce` against llc and llvm-reduce 22.

Needs the packages in tests/reference/mir.packages.
"""

import sys
from pathlib import Path

from harness import ROOT, Command, arguments, measure, print_table

sys.path.insert(0, str(ROOT / "tools/mir"))
import corpus
import pressure

RISCV = corpus.MACHINES["riscv64"].llc
STILL_ABORTS = """#!/bin/sh
llc-22 -mtriple=riscv32 -mattr=+f -run-pass=prologepilog -o /dev/null "$1" 2>&1 | grep -q 'Incomplete scavenging'
"""


def crash(path: Path) -> Path:
    """A function whose call arguments put the emergency slot out of reach, on which llc 22 aborts."""
    live, slots = [f"$x{number}" for number in (1, 5, 6, 7, *range(10, 18), *range(28, 32))], range(1100)
    marker = "2276, 0, implicit-def dead $x2, implicit $x2"
    lines = [
        "--- |\n  declare void @g()\n  define void @f() {\n    ret void\n  }\n...",
        "---\nname: f\ntracksRegLiveness: true\nframeInfo:\n  adjustsStack: true\n  hasCalls: true\nstack:",
        *(f"  - {{ id: {slot}, type: spill-slot, size: 4, alignment: 4 }}" for slot in slots),
        f"body: |\n  bb.0:\n    liveins: {', '.join(live)}\n    ADJCALLSTACKDOWN {marker}",
        *(f"    SW {live[slot % 16]}, %stack.{slot}, 0" for slot in slots),
        *(f"    {live[slot % 16]} = XOR {live[slot % 16]}, {live[slot % 7]}" for slot in slots),
        f"    PseudoCALL target-flags(riscv-call) @g, csr_ilp32_lp64, implicit {', implicit '.join(live)}",
        f"    ADJCALLSTACKUP {marker}\n    PseudoRET\n...\n",
    ]
    path.write_text("\n".join(lines))
    return path


def row(job: str, ours: Command, theirs: Command) -> list[str]:
    mine, peer = measure(ours).seconds, measure(theirs).seconds
    return [job, f"{mine:.3f} s", f"{peer:.3f} s", f"{peer / mine:.1f}"]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--reduce", action="store_true", help="also time the reducers, which takes minutes")
    options = parser.parse_args()
    folder, mir = options.inputs / "mir", (options.whydiff, "mir")
    folder.mkdir(parents=True, exist_ok=True)
    zstd = corpus.round_trip_module(folder / "zstd.bc", "zstd")
    large = corpus.stopped(folder / "zstd.mir", zstd, "riscv64", "-stop-before=greedy,1")
    kernel = corpus.libclc_module(folder / "gpu.bc", 1)
    small = corpus.stopped(folder / "gpu.mir", kernel, "gfx950", "-stop-before=greedy")
    check = "-run-pass=machineverifier", "-o", "/dev/null"
    lower = "-start-before=greedy,1", "-stop-after=prologepilog"
    size = f"zstd for RISC-V, {large.stat().st_size / 1e6:.0f} MB"
    rows = [
        row(f"verify {size}", [*mir, "verify", large], ["llc-22", *RISCV, *check, large]),
        row(
            f"verify one libclc function for gfx950, {small.stat().st_size / 1e3:.0f} kB",
            [*mir, "verify", "--mcpu=gfx950", small],
            ["llc-22", "-mcpu=gfx950", *check, small],
        ),
    ]
    (source := folder / "pressure.c").write_text(pressure.program(1, 14))
    module = corpus.c_module(source.with_suffix(".bc"), "riscv64", [source])
    crowded = corpus.stopped(source.with_suffix(".mir"), module, "riscv64", "-stop-before=greedy,1")
    for job, path in (size, large), ("a seeded program with high pressure", crowded):
        ours = [*mir, "opt", "--run-pass=regalloc,prologepilog", path]
        rows.append(
            row(f"allocate registers and lower frames in {job}", ours, ["llc-22", *RISCV, *lower, path, "-o", "-"])
        )
    if options.reduce:
        test, source = folder / "test.sh", crash(folder / "crash.mir")
        test.write_text(STILL_ABORTS)
        test.chmod(0o755)
        outputs = folder / "ours.mir", folder / "theirs.mir"
        flags = "--mtriple=riscv32", f"--test={test}", source, "-o"
        rows.append(row("", [*mir, "reduce", *flags, outputs[0]], ["llvm-reduce-22", *flags, outputs[1]]))
        before, ours, theirs = (len(path.read_text().splitlines()) for path in (source, *outputs))
        rows[-1][0] = f"reduce a crash of {before} lines, to {ours} and {theirs}"
    print_table(["Job", "whydiff", "LLVM 22", "Times as fast"], rows)


if __name__ == "__main__":
    main()
