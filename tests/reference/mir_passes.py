#!/usr/bin/env python3
"""Checks `whydiff mir opt` and `validate`: programs built through our passes run as llc's do under qemu, both
compilers' work is proved, and no mutant that runs differently is."""

import argparse
import json
import random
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
from corpus import run, stopped
from mutations import mutate

MOST_SPILLS = 1.25
LEAST_PROVED = {"riscv64": 0.95, "gfx950": 0.8}


@dataclass
class Checker:
    whydiff: Path
    mutants: int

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

    def program(self, module: Path) -> list[str]:
        def llc(name: str, source: Path, *flags: str) -> Path:
            return stopped(module.with_suffix(f".{name}"), source, "riscv64", *flags)

        virtual = llc("virtual", module, "-stop-before=greedy,1")
        allocated = llc("allocated", virtual, "-x=mir", "-start-before=greedy,1", "-stop-after=virtregrewriter,1")
        ready = llc("ready", allocated, "-x=mir", "-start-after=virtregrewriter,1", "-stop-before=prologepilog")
        lowered = llc("lowered", ready, "-x=mir", "-run-pass=prologepilog")
        ours = self.opt(virtual, "our-allocated", "regalloc")
        finished = self.opt(ours, "our-lowered", "prologepilog")
        mixed = self.opt(ready, "mixed", "prologepilog")
        steps = {"llc's allocation": (virtual, allocated), "llc's frames": (ready, lowered)}
        misses = self.proofs("riscv64", steps | {"our allocation": (virtual, ours), "our frames": (ours, finished)})

        expected = output(lowered, "-start-after=prologepilog")
        for built in finished, mixed:
            printed = output(built, "-start-after=prologepilog", "-verify-machineinstrs")
            if expected in (None, UNBUILT) or printed != expected:
                misses.append(f"{built.name} runs differently")
        theirs, mine = spills(virtual, allocated), spills(virtual, ours)
        print(f"{module.stem}: {mine} spills and reloads, to llc's {theirs}")
        if mine > MOST_SPILLS * theirs:
            misses.append(f"{ours.name} spills too much")

        for seed in range(self.mutants if module.stem == "small" else 0):
            before, after = list(steps.values())[seed % 2]
            resume = ["virtregrewriter,1", "prologepilog"][seed % 2]
            _, line, text = mutate(after.read_text(), random.Random(seed))
            mutant = module.with_suffix(".mutant")
            mutant.write_text(text)
            verdicts = self.verdicts(before, mutant)
            if set(verdicts) == {"proved"} and output(mutant, f"-start-after={resume}") not in (expected, UNBUILT):
                misses.append(f"a mutant that runs differently is proved: {line.strip()}")
        return misses

    def gpu(self, module: Path) -> list[str]:
        virtual = stopped(module.with_suffix(".virtual"), module, "gfx950", "-stop-before=greedy")
        allocated = stopped(module.with_suffix(".allocated"), module, "gfx950", "-stop-after=virtregrewriter,2")
        ours = self.opt(virtual, "ours", "regalloc,amdgpu-rewrite-agpr-copy-mfma", "--mcpu=gfx950")
        resume = "-x=mir", "-start-before=si-lower-sgpr-spills", "-verify-machineinstrs"
        stopped(module.with_suffix(".s"), ours, "gfx950", *resume)
        steps = {"llc's allocation": (virtual, allocated), "our allocation": (virtual, ours)}
        return self.proofs("gfx950", steps, "--mcpu=gfx950")


UNBUILT = "llc refuses it"


def output(mir: Path, *flags: str) -> str | None:
    """What the program prints, or `None` if it fails."""
    code, program = mir.with_name(f"{mir.name}.o"), mir.with_name(f"{mir.name}.elf")
    llc = ["llc-22", *corpus.MACHINES["riscv64"].llc, "-x=mir", "-filetype=obj", "-disable-symbolication", *flags]
    if subprocess.run([*llc, mir, "-o", code]).returncode != 0:
        return UNBUILT
    run("riscv64-linux-gnu-gcc", "-static", code, "-o", program)
    result = subprocess.run(["timeout", "60", "qemu-riscv64", program], capture_output=True, text=True, cwd=mir.parent)
    return result.stdout if result.returncode == 0 else None


def spills(before: Path, after: Path) -> int:
    counts = [len(re.findall(r"\) (?:into|from) %stack\.\d+\)", path.read_text())) for path in (before, after)]
    return counts[1] - counts[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("whydiff", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--mutants", type=int, default=100)
    parser.add_argument("--real", nargs="*", default=[], choices=["xz", "zstd"], help="whole programs; a minute each")
    parser.add_argument("--keep", type=Path, help="work in this folder, and reuse what llc left there")
    options = parser.parse_args()
    checker = Checker(options.whydiff.resolve(), options.mutants)
    with tempfile.TemporaryDirectory() as temporary, ThreadPoolExecutor(2) as pool:
        folder = options.keep or Path(temporary)

        def check(name: str) -> list[str]:
            module = folder / f"{name}.bc"
            if name == "libclc":
                return checker.gpu(corpus.libclc_module(module, 60, options.seed))
            if name in options.real:
                return checker.program(corpus.round_trip_module(module, name))
            module.with_suffix(".c").write_text(pressure.program(options.seed, 2 if name == "small" else 14))
            return checker.program(corpus.c_module(module, "riscv64", [module.with_suffix(".c")]))

        misses = [miss for found in pool.map(check, [*options.real, "pressure", "small", "libclc"]) for miss in found]
    sys.exit("\n".join(misses) or None)


if __name__ == "__main__":
    main()
