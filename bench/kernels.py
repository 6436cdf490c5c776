#!/usr/bin/env python3
"""Times `whydiff ir run` against Oclgrind on a reduction, a tiled matrix product and a histogram.

Both use every core. whydiff prints every buffer, and Oclgrind only the result. Oclgrind's time
includes compiling the source, so the time of its --quick run, of only the first and last work-groups, is taken off.
"""

from dataclasses import dataclass
from pathlib import Path

from harness import ROOT, arguments, measure, print_table

KERNELS = ROOT / "crates/whydiff-ir/tests/kernels"


@dataclass
class Case:
    kernel: str
    sizes: tuple[int, int]
    local: tuple[int, int]
    ours: list[str]
    theirs: list[str]


def counting(kind: str, count: int) -> str:
    return f"<size={4 * count} {kind} range=0:1:{count - 1}>"


def cases() -> list[Case]:
    items, side, values = 1 << 18, 128, 1 << 20
    cells = side * side
    return [
        Case(
            "reduce", (items, 1), (256, 1),
            [f"f32[{items}]=count", f"f32[{items // 256}]", "local=1024"],
            [counting("float", items), f"<size={items // 64} float fill=0 dump>", "<size=1024>"],
        ),
        Case(
            "multiply", (side, side), (16, 16),
            [f"f32[{cells}]=count", f"f32[{cells}]=count", f"f32[{cells}]", f"i32={side}"],
            [*[counting("float", cells)] * 2, f"<size={4 * cells} float fill=0 dump>", f"<size=4 int> {side}"],
        ),
        Case(
            "histogram", (1 << 14, 1), (64, 1),
            [f"u32[{values}]=count", "u32[64]", f"u32={values}"],
            [counting("uint", values), "<size=256 uint fill=0 dump>", f"<size=4 uint> {values}"],
        ),
    ]  # fmt: skip


def oclgrind(case: Case, folder: Path, *flags: str) -> float:
    shapes = [f"{x} {y} 1" for x, y in (case.sizes, case.local)]
    script = folder / f"{case.kernel}.sim"
    script.write_text("\n".join([str(KERNELS / "kernels.cl"), case.kernel, *shapes, *case.theirs, ""]))
    return measure(["oclgrind-kernel", *flags, script]).seconds


def main() -> None:
    options = arguments(__doc__).parse_args()
    options.inputs.mkdir(parents=True, exist_ok=True)
    rows = []
    for case in cases():
        theirs = oclgrind(case, options.inputs) - oclgrind(case, options.inputs, "--quick")
        for target in "spir64", "amdgcn":
            grid = [f"--{name}={x},{y}" for name, (x, y) in (("global", case.sizes), ("local", case.local))]
            command = [options.whydiff, "ir", "run", KERNELS / f"{target}.bc", "--kernel", case.kernel, *grid]
            ours = measure([*command, *(f"--arg={argument}" for argument in case.ours)]).seconds
            rows.append([f"{case.kernel}, {target}", f"{ours:.3f} s", f"{theirs:.2f} s", f"{theirs / ours:.0f}x"])
    print_table(["Kernel", "whydiff", "Oclgrind", "Ratio"], rows)


if __name__ == "__main__":
    main()
