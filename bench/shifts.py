#!/usr/bin/env python3
"""Times whydiff and diffoscope on a large library in which one embedded bitcode module grows and moves all its data.

Needs diffoscope, clang-22, lld-22 and llvm-22-dev, whose static libraries give the library its size.
"""

import subprocess
from pathlib import Path

import harness

PARTS = "Core Support Analysis CodeGen ScalarOpts TransformUtils InstCombine SelectionDAG ipo Vectorize MC".split()
EMBED = '.data\n.balign 32\n.incbin "module.bc"\n.balign 32\n.section .note.GNU-stack,"",@progbits\n'
BODIES = {"a": "return n + 1;", "b": "int sum = 0; while (n > 1) sum += 1000 / n--; return sum;"}


def build(folder: Path, body: str) -> Path:
    library = folder / "lib.so"
    if not library.exists():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "module.c").write_text(f"int kernel(int n) {{ {body} }}\n")
        (folder / "embed.s").write_text(EMBED)
        home = subprocess.check_output(["llvm-config-22", "--libdir"], text=True).strip()
        archives = ["-Wl,--whole-archive", *(f"{home}/libLLVM{part}.a" for part in PARTS), "-Wl,--no-whole-archive"]
        link = ["-shared", "-s", "-fuse-ld=lld", "-Wl,--build-id,-Bsymbolic", "embed.s", *archives, "-o", library.name]
        for words in ["--target=spir64", "-O1", "-emit-llvm", "-c", "module.c"], link:
            subprocess.run(["clang-22", *words], cwd=folder, check=True)
    return library


def main() -> None:
    arguments = harness.arguments(__doc__).parse_args()
    pair = [build(arguments.inputs / "shifts" / side, body) for side, body in BODIES.items()]
    runs = {
        "whydiff": harness.measure([arguments.whydiff, *pair], [1]),
        "whydiff --full": harness.measure([arguments.whydiff, "--full", *pair], [1]),
        "diffoscope": harness.measure(["diffoscope", *pair], [1]),
    }
    slowest = runs["diffoscope"].seconds
    rows = [
        [name, f"{run.seconds:.2f}", f"{slowest / run.seconds:.0f}", f"{run.peak_megabytes:.0f}", f"{run.lines:,}"]
        for name, run in runs.items()
    ]
    harness.print_table(["tool", "seconds", "times as fast", "peak MB", "lines"], rows)


if __name__ == "__main__":
    main()
