#!/usr/bin/env python3
"""Compares `whydiff show --disassemble` with GNU objdump, on Debian's C libraries and on random IA-64 bundles."""

import random
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

LINE = re.compile(r"^ *([0-9a-f]+):\t(.*)$", re.MULTILINE)
COMMENT = re.compile(r"\s+(#|//|@|;) .*")
TARGET = re.compile(r"\b([0-9a-f]+) <|[ ,\t]0x([0-9a-f]+)$")
UNDECODED = re.compile(r"\.(byte|short|word|long|inst|insn|2byte|4byte|8byte)|\(bad\)|.*<UNDEFINED>|$")
FIXTURES = Path(__file__).resolve().parents[2] / "crates/whydiff-disasm/tests/fixtures"

Listing = dict[int, str]


@dataclass
class Check:
    name: str
    share: float
    least: float
    note: str = ""


def listing(*command: str | Path) -> Listing:
    text = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return {int(address, 16): line for address, line in LINE.findall(text)}


def objdump(*arguments: str | Path, tool: str = "objdump") -> Listing:
    return listing(tool, "--disassemble-zeroes", "--no-show-raw-insn", *arguments)


def target(text: str) -> str | None:
    found = TARGET.search(COMMENT.sub("", text)) if "<" in text else None
    return found[1] if found else None


def bare_target(text: str) -> str | None:
    """In a file without symbols, where a branch's target looks like any other number."""
    found = TARGET.search(COMMENT.sub("", text)) if re.match(r"b(?!set|clr|inv|ext|fi|fc|ic)|j|cb", text) else None
    return found[1] or found[2] if found else None


def agreement(name: str, ours: Listing, theirs: Listing, key: Callable[[str], str | None] = target) -> Check:
    """Of the addresses where either starts an instruction, those where both do and name the same target."""
    both = ours.keys() & theirs.keys()
    equal = sum(ours[at] == theirs[at] or key(ours[at]) == key(theirs[at]) for at in both)
    undecoded = sum(bool(UNDECODED.match(ours[at])) and not UNDECODED.match(theirs[at]) for at in both)
    note = f"{len(theirs):,} instructions, {undecoded / len(theirs):.3%} undecoded"
    return Check(name, equal / len(ours.keys() | theirs.keys()), 0.999, note)


def same_text(name: str, ours: Listing, theirs: Listing, least: float) -> Check:
    def plain(text: str) -> str:
        return "".join(COMMENT.sub("", text).split("<")[0].split())

    equal = sum(ours.get(at) == text or plain(ours.get(at, "")) == plain(text) for at, text in theirs.items())
    return Check(name, equal / max(len(ours), len(theirs)), least, f"{len(theirs):,} instructions")


def libraries(whydiff: str) -> list[Check]:
    paths = {"x86-64": "/lib/x86_64-linux-gnu/libc.so.6"}
    for triple in "i686", "aarch64", "riscv64", "powerpc64", "powerpc64le", "s390x":
        paths[triple] = f"/usr/{triple}-linux-gnu/lib/libc.so.6"
    checks = []
    for name, path in paths.items():
        ours, theirs = listing(whydiff, "show", "-d", path), objdump("-d", path)
        checks.append(agreement(name, ours, theirs))
        if name not in ("x86-64", "powerpc64", "powerpc64le"):
            checks.append(stub_names(whydiff, name, path.replace("libc.", "libstdc++.")))
        if name in ("x86-64", "i686"):
            checks.append(same_text(f"{name}, text", ours, theirs, 0.999))
    return checks


def stub_names(whydiff: str, name: str, path: str) -> Check:
    """Ours must all be right. objdump also makes up names, for indirect functions and the TLS trampoline."""

    def stubs(*command: str) -> set[tuple[str, str]]:
        text = subprocess.run([*command, "-d", "-j.plt", path], check=True, capture_output=True, text=True).stdout
        return set(re.findall(r"^([0-9a-f]+) <([^*]\S*)@plt>:$", text, re.MULTILINE))

    ours, theirs = stubs(whydiff, "show"), stubs("objdump")
    return Check(f"{name}, PLT", len(ours) / len(theirs) if ours <= theirs else 0, 0.995, f"{len(theirs):,} stubs")


def riscv32(whydiff: str, folder: Path) -> Check:
    """Debian has no 32-bit library, so this reads the 64-bit one's code as 32-bit code."""
    code = folder / "riscv.bin"
    subprocess.run(["objcopy", "-Obinary", "-j.text", "/usr/riscv64-linux-gnu/lib/libc.so.6", code], check=True)
    ours = listing(whydiff, "show", "--raw", "--arch", "riscv32", code)
    return agreement("riscv32", ours, objdump("-D", "-bbinary", "-mriscv:rv32", code), bare_target)


def arm(whydiff: str, folder: Path, name: str, triple: str) -> list[Check]:
    """Without mapping symbols objdump cannot tell A32, Thumb and data apart, so this links the static library."""
    full, stripped = folder / f"{name}.elf", folder / f"{name}-stripped.elf"
    lenient = ["-e0", "--no-warnings", "--unresolved-symbols=ignore-all", "--allow-multiple-definition"]
    inputs = ["--whole-archive", f"/usr/{triple}/lib/libc.a", "--defsym=_init=0", "--defsym=_fini=0"]
    subprocess.run(["ld.lld-22", *lenient, *inputs, "-o", full], check=True)
    subprocess.run(["objcopy", "--strip-all", full, stripped], check=True)
    theirs = objdump("-d", full)
    code = {at: text for at, text in theirs.items() if not UNDECODED.match(text)}
    guessed = listing(whydiff, "show", "-d", stripped)
    found = sum(at in guessed and bare_target(guessed[at]) == bare_target(text) for at, text in code.items())
    return [
        agreement(name, listing(whydiff, "show", "-d", full), theirs),
        Check(f"{name}, stripped", found / len(code), 0.997, f"{len(code):,} instructions"),
    ]


def ia64(whydiff: str, folder: Path) -> list[Check]:
    """Bundles with fewer set bits reach the encodings and pseudo-ops that need fields to be zero."""
    generator, path = random.Random(3), folder / "ia64.bin"
    with path.open("wb") as file:
        for index in range(30_000):
            bundle = generator.getrandbits(128)
            for _ in range(index % 3):
                bundle &= generator.getrandbits(128) | 31
            file.write(bundle.to_bytes(16, "little"))
    tool, sample = "ia64-linux-gnu-objdump", FIXTURES / "ia64.so"
    ours = listing(whydiff, "show", "--raw", "--arch", "ia64", path)
    return [
        same_text("ia64, random", ours, objdump("-D", "-bbinary", "-mia64-elf64", path, tool=tool), 0.9999),
        same_text("ia64, sample", listing(whydiff, "show", "-d", sample), objdump("-d", sample, tool=tool), 1),
    ]


def main() -> None:
    whydiff = sys.argv[1]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        checks = [*libraries(whydiff), riscv32(whydiff, folder), *ia64(whydiff, folder)]
        checks += arm(whydiff, folder, "arm", "arm-linux-gnueabi")
        checks += arm(whydiff, folder, "thumb", "arm-linux-gnueabihf")
    for check in checks:
        print(f"{'ok  ' if check.share >= check.least else 'MISS'} {check.name:18} {check.share:8.3%}  {check.note}")
    sys.exit(any(check.share < check.least for check in checks))


if __name__ == "__main__":
    main()
