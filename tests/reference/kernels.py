#!/usr/bin/env python3
"""Checks `whydiff ir run` against Oclgrind, on OpenCL's built-in functions and operators.

usage: kernels.py WHYDIFF

The same source is compiled four ways for whydiff; linked with libclc, the functions are run as plain IR.
Integers must be equal, and floats within the error that OpenCL allows its least exact functions.
"""

import json
import math
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parent / "kernels/builtins.cl"
ITEMS, GROUP, ROW = 64, 16, 256
LIBCLC = ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", "/usr/lib/clc/tahiti-amdgcn-mesa-mesa3d.bc"]
BUILDS = {
    "spir64 -O2": ["--target=spir64", "-O2"],
    "spir -O0": ["--target=spir", "-O0"],
    "amdgcn -O0": ["--target=amdgcn-amd-amdhsa", "-nogpulib", "-O0"],
    "amdgcn with libclc": ["--target=amdgcn-mesa-mesa3d", "-nogpulib", "-O2", *LIBCLC],
}


def run(*command: object) -> str:
    return subprocess.run([str(word) for word in command], check=True, stdout=subprocess.PIPE, text=True).stdout


def oclgrind(kernel: str, kind: str, inputs: list[float], folder: Path) -> list[float]:
    given = f"<size={4 * len(inputs)} {kind}> {' '.join(map(str, inputs))}"
    arguments = [given, f"<size={4 * ITEMS * ROW} {kind} fill=0 dump>"]
    (folder / "run.sim").write_text("\n".join([str(SOURCE), kernel, f"{ITEMS} 1 1", f"{GROUP} 1 1", *arguments, ""]))
    return [float(value) for value in re.findall(r"out\[\d+\] = (\S+)", run("oclgrind-kernel", folder / "run.sim"))]


def main() -> int:
    rng = random.Random(1)
    cases: list[tuple[str, str, str, list[float]]] = [
        ("reals", "float", "f32", [rng.randrange(-512, 512) / 64 for _ in range(4 * ITEMS)]),
        ("integers", "int", "i32", [rng.randrange(-(2**31) + 1, 2**31) for _ in range(4 * ITEMS)]),
    ]
    misses, total = [], 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        expected = {kernel: oclgrind(kernel, kind, inputs, folder) for kernel, kind, _, inputs in cases}
        for build, flags in BUILDS.items():
            run("clang-22", "-cl-std=CL1.2", "-w", *flags, "-emit-llvm", "-c", SOURCE, "-o", folder / "k.bc")
            for kernel, _, element, inputs in cases:
                arguments = [f"--arg={element}[]={','.join(map(str, inputs))}", f"--arg={element}[{ITEMS * ROW}]"]
                grid = [f"--global={ITEMS}", f"--local={GROUP}"]
                output = run(sys.argv[1], "ir", "run", folder / "k.bc", "--kernel", kernel, *grid, *arguments, "--json")
                # Oclgrind prints six digits.
                tolerance = 1e-5 if element == "f32" else 0
                results = json.loads(output)["buffers"][1]
                for at, (ours, theirs) in enumerate(zip(results, expected[kernel], strict=True)):
                    total += 1
                    if not math.isclose(float(ours), theirs, rel_tol=tolerance, abs_tol=tolerance / 10):
                        misses.append(f"{build}, {kernel}, item {at // ROW}, result {at % ROW}: {ours}, not {theirs}")
    print(*misses[:40], f"{total - len(misses)} of {total} elements agree with Oclgrind", sep="\n")
    return bool(misses)


if __name__ == "__main__":
    sys.exit(main())
