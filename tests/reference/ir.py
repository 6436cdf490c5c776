#!/usr/bin/env python3
"""Checks `whydiff ir print` and the comparison of IR against LLVM's own tools.

usage: ir.py WHYDIFF [VERSION:FILE.bc ...]

For each module, our text and llvm-dis's must assemble to the same module; so must our reprint of llvm-dis's text;
whydiff must find no difference in meaning between the bitcode and llvm-dis's text; and what --strip-debug and
--function print must pass LLVM's verifier. With files given, it checks those in place of its own.
"""

import difflib
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

SOURCES = Path(__file__).resolve().parent / "ir"
RARE = SOURCES.parents[2] / "crates/whydiff-ir/tests/modules/rare.ll"
VERSIONS = ["14", "19", "22"]
MODES = [["-O0"], ["-O0", "-g", "-fno-discard-value-names"], ["-O2"], ["-O2", "-g"]]
LINUX = "--target=x86_64-linux-gnu"
BUILDS = [
    ("plain.c", [LINUX], MODES),
    ("exceptions.cpp", [LINUX], MODES),
    ("kernel.cl", ["--target=spir64"], MODES),
    ("kernel.cl", ["--target=amdgcn-amd-amdhsa", "-nogpulib"], [["-O2", "-g"]]),
    ("exceptions.cpp", ["--target=x86_64-windows-msvc"], [["-O2", "-g"]]),
    ("plain.c", ["--target=arm64-apple-macos12"], [["-O2", "-g", "-fdebug-macro", "-ffast-math"]]),
]
Case = tuple[str, str, Callable[[], bytes]]


def run(*command: object, stdin: bytes = b"") -> bytes:
    done = subprocess.run([str(word) for word in command], input=stdin, capture_output=True)
    if done.returncode:
        raise AssertionError(f"{command[0]}: {done.stderr.decode(errors='replace')[:600]}")
    return done.stdout


def cases() -> Iterator[Case]:
    for version in VERSIONS:
        for source, target, modes in BUILDS:
            for mode in modes:
                command = [f"clang-{version}", *target, *mode, "-w", "-emit-llvm", "-c", SOURCES / source, "-o", "-"]
                yield version, " ".join([source, *target, *mode]), partial(run, *command)
        yield version, "random code", partial(random_code, version)
        if version != "14":
            yield version, "rare.ll", partial(run, f"llvm-as-{version}", RARE, "-o", "-")
    yield "22", "libclc", Path("/usr/lib/clc/barts-r600--.bc").read_bytes


def random_code(version: str) -> bytes:
    return run(f"llvm-as-{version}", stdin=run(f"llvm-stress-{version}", "-size=2000", f"-seed={version}"))


def check(whydiff: str, case: Case) -> str | None:
    version, name, make = case
    assemble = partial(run, f"llvm-as-{version}")
    disassemble = partial(run, f"llvm-dis-{version}")
    ours = partial(run, whydiff, "ir", "print", "-")

    def module(text: bytes) -> list[str]:
        # The order of predecessors is that of the uses, which text does not keep; nor do we print summaries.
        text = disassemble(stdin=assemble(stdin=re.sub(rb"(?m)^\^.*", b"", text)))
        return re.sub(rb"; preds = .*", b"", text).decode(errors="replace").splitlines()

    try:
        bitcode = make()
        theirs = disassemble(stdin=bitcode)
        expected = module(theirs)
        for what, source in ("bitcode", bitcode), ("text", theirs):
            if (found := module(ours(stdin=source))) != expected:
                lines = list(difflib.unified_diff(expected, found, n=0, lineterm=""))[2:8]
                raise AssertionError("\n".join([f"the {what} prints as another module", *(x[:300] for x in lines)]))
        stripped = ours("--strip-debug", stdin=bitcode)
        assemble(stdin=stripped)
        assert not re.search(rb"!dbg |!DI[A-Z]\w+\(|#dbg_|llvm\.dbg", stripped), "debug information is left"
        for function in re.findall(rb"(?m)^define [^@]*@([\w.]+)\(", theirs)[-1:]:
            assemble(stdin=ours("--function", function.decode(), stdin=bitcode))
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, "a.bc"), Path(folder, "b.ll")]
            for path, content in zip(paths, [bitcode, theirs]):
                path.write_bytes(content)
            report = json.loads(subprocess.run([whydiff, "--json", "-", *paths], capture_output=True).stdout)
        for cause in report["causes"]:
            is_harmless = cause["kind"] == "content" and "debug" not in cause["summary"].lower()
            assert is_harmless and "the file's form" in cause["summary"], f"against its text: {str(cause)[:600]}"
    except AssertionError as error:
        return f"LLVM {version}, {name}: {error}"
    return None


def main() -> int:
    whydiff, *files = sys.argv[1:]
    given = [(version, path, Path(path).read_bytes) for version, path in (file.split(":", 1) for file in files)]
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(partial(check, whydiff), given or cases()))
    misses = [result for result in results if result]
    print(*misses, f"{len(results) - len(misses)} of {len(results)} modules agree with LLVM", sep="\n")
    return bool(misses)


if __name__ == "__main__":
    sys.exit(main())
