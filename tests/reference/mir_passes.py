#!/usr/bin/env python3
"""Checks `whydiff mir opt` and `validate`: programs built through our passes run as llc's do under qemu, and both
compilers' work is proved."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tools/mir"))
import corpus
import pressure
from corpus import UNBUILT, output, run, stopped

MOST_SPILLS = 1.25
LEAST_PROVED = {"riscv64": 0.95, "riscv32": 0.95, "gfx950": 0.8}
# Seeded programs: the machine, how many functions, and clang's flags.
SEEDED = {
    "pressure": ("riscv64", 14, ["-O2"]),
    "probes": ("riscv32", 7, ["-Os", "-fstack-clash-protection", "-mstack-probe-size=2048"]),
    "vectors": ("riscv64", 7, ["-O1", "-march=rv64gcv"]),
}


@dataclass
class Checker:
    whydiff: Path

    def verdicts(self, before: Path, after: Path, *flags: str) -> Counter[str]:
        command = [self.whydiff, "mir", "validate", "--json", *flags, before, after]
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode in (0, 1, 2, 3), result.stderr
        functions = json.loads(result.stdout)["functions"] if result.stdout else [{"verdict": "unreadable"}]
        return Counter(function["verdict"] for function in functions)

    def proofs(self, machine: str, steps: dict[str, tuple[Path, Path]], *flags: str) -> list[str]:
        misses = []
        for step, (before, after) in steps.items():
            verdicts = self.verdicts(before, after, *flags)
            print(f"{before.stem}, {step}: {dict(verdicts)}")
            if verdicts["refuted"] or verdicts["proved"] < LEAST_PROVED[machine] * verdicts.total():
                misses.append(f"{after.name} is not proved")
        return misses

    def opt(self, source: Path, name: str, passes: str, *flags: str) -> Path:
        run(self.whydiff, "mir", "opt", "--run-pass", passes, *flags, source, "-o", source.with_suffix(f".{name}"))
        return source.with_suffix(f".{name}")

    def program(self, module: Path, machine: str, is_hosted: bool) -> list[str]:
        def llc(name: str, source: Path, *flags: str) -> Path:
            return stopped(module.with_suffix(f".{name}"), source, machine, *flags)

        virtual = llc("virtual", module, "-stop-before=greedy,1")
        allocated = llc("allocated", virtual, "-x=mir", "-start-before=greedy,1", "-stop-after=virtregrewriter,1")
        ready = llc("ready", allocated, "-x=mir", "-start-after=virtregrewriter,1", "-stop-before=prologepilog")
        lowered = llc("lowered", ready, "-x=mir", "-run-pass=prologepilog")
        ours = self.opt(virtual, "our-allocated", "regalloc")
        finished = self.opt(ours, "our-lowered", "prologepilog")
        mixed = self.opt(ready, "mixed", "prologepilog")
        steps = {"llc's allocation": (virtual, allocated), "llc's frames": (ready, lowered)}
        misses = self.proofs(machine, steps | {"our allocation": (virtual, ours), "our frames": (ours, finished)})

        expected = output(lowered, machine, "-start-after=prologepilog", is_hosted=is_hosted)
        for built in finished, mixed:
            printed = output(built, machine, "-start-after=prologepilog", "-verify-machineinstrs", is_hosted=is_hosted)
            if expected in (None, UNBUILT) or printed != expected:
                misses.append(f"{built.name} runs differently")
        theirs, mine = spills(virtual, allocated), spills(virtual, ours)
        print(f"{module.stem}: {mine} spills and reloads, to llc's {theirs}")
        if mine > MOST_SPILLS * theirs:
            misses.append(f"{ours.name} spills too much")
        return misses

    def gpu(self, module: Path) -> list[str]:
        virtual = stopped(module.with_suffix(".virtual"), module, "gfx950", "-stop-before=greedy")
        allocated = stopped(module.with_suffix(".allocated"), module, "gfx950", "-stop-after=virtregrewriter,2")
        ours = self.opt(virtual, "ours", "regalloc,amdgpu-rewrite-agpr-copy-mfma", "--mcpu=gfx950")
        resume = "-x=mir", "-start-before=si-lower-sgpr-spills", "-verify-machineinstrs"
        stopped(module.with_suffix(".s"), ours, "gfx950", *resume)
        steps = {"llc's allocation": (virtual, allocated), "our allocation": (virtual, ours)}
        return self.proofs("gfx950", steps, "--mcpu=gfx950")


def spills(before: Path, after: Path) -> int:
    counts = [len(re.findall(r"\) (?:into|from) %stack\.\d+\)", path.read_text())) for path in (before, after)]
    return counts[1] - counts[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("whydiff", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--real", nargs="*", default=[], choices=["xz", "zstd"], help="whole programs; a minute each")
    parser.add_argument("--keep", type=Path, help="work in this folder, and reuse what llc left there")
    options = parser.parse_args()
    checker = Checker(options.whydiff.resolve())
    with tempfile.TemporaryDirectory() as temporary, ThreadPoolExecutor(2) as pool:
        folder = options.keep or Path(temporary)

        def check(name: str) -> list[str]:
            module = folder / f"{name}.bc"
            if name == "libclc":
                return checker.gpu(corpus.libclc_module(module, 60, options.seed))
            if name in options.real:
                return checker.program(corpus.round_trip_module(module, name), "riscv64", is_hosted=True)
            (machine, functions, flags), source = SEEDED[name], module.with_suffix(".c")
            source.write_text(pressure.program(options.seed, functions))
            return checker.program(corpus.c_module(module, machine, [source], flags), machine, is_hosted=False)

        misses = [miss for found in pool.map(check, [*options.real, *SEEDED, "libclc"]) for miss in found]
    sys.exit("\n".join(misses) or None)


if __name__ == "__main__":
    main()
