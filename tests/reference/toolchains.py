#!/usr/bin/env python3
"""Checks the causes that whydiff names for planted changes, across compilers, linkers and kinds of output.

usage: toolchains.py WHYDIFF [REGEX [FOLDER]]

REGEX selects toolchains. Pairs are kept in FOLDER, if given.
"""

import json
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "programs"))
from programs import LATER, TRIPLES, Toolchain, clang

FUNCTIONS = {"grows", "victim", "bystander", "twice", "thrice", "classify", "stamp", "main"}
HOSTED = ("first.c", "second.c", "hosted.cpp")
SHARED = ["-O2", "-fPIC", "-shared"]
WHOLE = ["-l:libstdc++.a"]
TOOLCHAINS = {
    **{f"clang-{arch}": clang(arch, "-g") for arch in TRIPLES},
    **{f"clang-{arch}-stripped": clang(arch, "-s") for arch in TRIPLES},
    "gcc": Toolchain(["gcc", *SHARED, "-g"]),
    "gcc-stripped": Toolchain(["gcc", *SHARED, "-s", "-fcf-protection", "-Wl,-z,ibtplt,-z,pack-relative-relocs"]),
    "gcc-gold": Toolchain(["gcc", *SHARED, "-fuse-ld=gold", "-gdwarf-4", "-gz", "-Wl,--hash-style=both"]),
    "gcc-object": Toolchain(["gcc", "-O2", "-fPIC", "-g", "-r", "-ffunction-sections", "-fdata-sections"]),
    "gcc-i386": Toolchain(["i686-linux-gnu-gcc", *SHARED, "-s"]),
    "gcc-i386-object": Toolchain(["i686-linux-gnu-gcc", "-O2", "-fPIC", "-r"]),
    "gcc-aarch64": Toolchain(["aarch64-linux-gnu-gcc", *SHARED, "-s"]),
    "gcc-riscv64": Toolchain(["riscv64-linux-gnu-gcc", *SHARED, "-g"]),
    "gcc-hosted": Toolchain(["gcc", "-O2", "-s"], HOSTED, ["-lstdc++"]),
    "gcc-mold": Toolchain(["gcc", *SHARED, "-g", "-fuse-ld=mold"]),
    "gcc-macros": Toolchain(["gcc", *SHARED, "-g3"]),
    "gcc-hosted-types": Toolchain(["gcc", "-O2", "-gdwarf-4", "-fdebug-types-section"], HOSTED, ["-lstdc++"]),
    "clang-indexed": clang("x86-64", "-g", "-Wl,--gdb-index"),
    "gcc-hosted-whole": Toolchain(["gcc", "-O2", "-s"], HOSTED, WHOLE),
    "gcc-hosted-gold": Toolchain(["gcc", "-O2", "-s", "-fuse-ld=gold", "-Wl,--gc-sections"], HOSTED, WHOLE),
    "gcc-hosted-fixed": Toolchain(["gcc", "-O2", "-s", "-fno-pie", "-no-pie"], HOSTED, ["-lstdc++"]),
}


@dataclass
class Case:
    flags: list[str]
    kinds: set[str]
    blamed: set[str]


CASES = {
    "date": Case([LATER], {"timestamp"}, set()),
    "grows": Case(["-DGROW"], {"code"}, {"grows"}),
    "constant": Case([LATER, "-DFACTOR=91"], {"code", "timestamp"}, {"victim"}),
    "call": Case([LATER, "-DCALLEE=thrice"], {"code", "timestamp"}, {"victim"}),
    "variable": Case([LATER, "-DCOUNTER=misses"], {"code", "timestamp"}, {"victim"}),
    "data": Case([LATER, "-DWEIGHT=4003"], {"content", "timestamp"}, set()),
}
# Macro tables record the -D that plants a change, and a debugger's index records the order of the units.
ONLY = {"gcc-macros": ["folder", "order"], "clang-indexed": [*CASES, "folder"]}


def fault(whydiff: str, folder: Path, old: bytes, new: bytes, case: Case, has_names: bool) -> str | None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "a").write_bytes(old)
    (folder / "b").write_bytes(new)
    done = subprocess.run([whydiff, "--json", "-", folder / "a", folder / "b"], capture_output=True)
    causes = json.loads(done.stdout)["causes"]
    kinds = {cause["kind"] for cause in causes}
    names = {name for cause in causes if cause["kind"] == "code" for place in cause["places"] for name in place}
    if kinds != case.kinds:
        return f"kinds {sorted(kinds)}, not {sorted(case.kinds)}"
    if has_names and names & FUNCTIONS != case.blamed:
        return f"blames {sorted(names & FUNCTIONS)}, not {sorted(case.blamed)}"
    return None


def check(whydiff: str, folder: Path, name: str) -> list[tuple[str, str | None]]:
    toolchain = TOOLCHAINS[name]
    plain = toolchain.build()
    pairs = {case: (plain, toolchain.build(*CASES[case].flags), CASES[case]) for case in CASES}
    here, there = (toolchain.build("-DWHERE", folder=place) for place in ("build/one", "build/and/another/one"))
    pairs["folder"] = here, there, Case([], {"build-path"}, set())
    pairs["order"] = plain, toolchain.build(reverse=True), Case([], {"order"}, set())
    pairs = {case: pair for case, pair in pairs.items() if case in ONLY.get(name, pairs)}
    has_names = "hosted" not in name
    return [(f"{name}-{case}", fault(whydiff, folder / f"{name}-{case}", *pairs[case], has_names)) for case in pairs]


def main() -> int:
    whydiff, *rest = sys.argv[1:]
    names = [name for name in TOOLCHAINS if re.search(rest[0] if rest else "", name)]
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(2) as pool:
        folder = Path(rest[1] if len(rest) > 1 else scratch)
        results = [result for some in pool.map(lambda name: check(whydiff, folder, name), names) for result in some]
    failed = [f"{case}: {problem}" for case, problem in results if problem]
    print(*failed, f"{len(results) - len(failed)} passed, {len(failed)} failed", sep="\n")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
