#!/usr/bin/env python3
"""Times printing against llvm-dis, and comparing against llvm-diff, on the largest module in Debian's libigc1 for i386.

The second version for the comparison has one more instruction in one function. Both versions are written by llvm-as.
"""

import multiprocessing
import re
import struct
import subprocess
from pathlib import Path

from harness import arguments, measure, print_table

LLVM = "14"
TOP_LEVEL_BLOCKS = {8, 13, 23, 25}


def library(folder: Path) -> bytes:
    """Fetches the package with lists of its own, so the machine need not have i386 enabled."""
    (folder / "lists/partial").mkdir(parents=True, exist_ok=True)
    settings = [f"Dir::State::Lists={folder}/lists", f"Dir::Cache={folder}/cache", "APT::Architectures=i386"]
    for step in ["update"], ["download", "libigc1:i386"]:
        subprocess.run(["apt-get", "-qq", *(f"-o{setting}" for setting in settings), *step], cwd=folder, check=True)
    subprocess.run(["dpkg-deb", "-x", next(folder.glob("libigc1_*.deb")), folder / "files"], check=True)
    return max(folder.glob("files/usr/lib/*/libigc.so*"), key=lambda path: path.lstat().st_size).read_bytes()


def largest_module(data: bytes) -> bytes:
    def module_at(start: int) -> bytes:
        end = start + 4
        while (header := struct.unpack_from("<II", data, end))[0] & 3 == 1 and header[0] >> 2 & 255 in TOP_LEVEL_BLOCKS:
            end += 8 + 4 * header[1]
        return data[start:end]

    return max((module_at(match.start()) for match in re.finditer(b"BC\xc0\xde", data)), key=len)


def make_inputs(folder: Path) -> None:
    (folder / "module.bc").write_bytes(largest_module(library(folder)))
    subprocess.run([f"llvm-dis-{LLVM}", folder / "module.bc", "-o", folder / "old.ll"], check=True)
    text = (folder / "old.ll").read_bytes()
    at = text.index(b"\n  ret ", len(text) // 2)
    changed = text[:at] + b"\n  call void @added()" + text[at:] + b"declare void @added() cold\n"
    for name, source in ("old.bc", text), ("new.bc", changed):
        subprocess.run([f"llvm-as-{LLVM}", "-o", folder / name], input=source, check=True)


def main() -> None:
    options = arguments(__doc__).parse_args()
    folder = options.inputs.resolve() / "igc"
    if not (folder / "new.bc").exists():
        # A child's peak memory counts this process's at the fork, so a large one must not do the measuring.
        maker = multiprocessing.Process(target=make_inputs, args=[folder])
        maker.start()
        maker.join()
    module, text, pair = folder / "module.bc", folder / "old.ll", [folder / "old.bc", folder / "new.bc"]
    jobs = [
        ("Print 15.6 MB of bitcode", ["ir", "print", module], "llvm-dis", [module, "-o", "-"], 0),
        ("Read and print it as text", ["ir", "print", text], "opt", ["-S", "-disable-verify", text], 0),
        ("Compare two versions", pair, "llvm-diff", pair, 1),
    ]
    rows = []
    for name, words, tool, tool_words, status in jobs:
        ours = measure([options.whydiff, *words], [status])
        theirs = measure([f"{tool}-{LLVM}", *tool_words], [status], budget=6)
        figures = [f"{run.seconds:.2f} s, {run.peak_megabytes:.0f} MB" for run in (ours, theirs)]
        rows.append([name, figures[0], f"{tool}: {figures[1]}", f"{theirs.seconds / ours.seconds:.1f}x"])
    print_table(["Job", "whydiff", "Peer", "Ratio"], rows)


if __name__ == "__main__":
    main()
