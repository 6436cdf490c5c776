"""Builds first.c and second.c with one toolchain or another."""

import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
LATER = '-DSTAMP="built on Wednesday, 29 September 2021 23:59:58.123456789 +0200"'
TRIPLES = {
    "i386": "i386-linux-gnu",
    "x86-64": "x86_64-linux-gnu",
    "aarch64": "aarch64-linux-gnu",
    "arm": "armv7a-linux-gnueabi",
    "thumb": "thumbv7a-linux-gnueabihf",
    "riscv32": "riscv32-linux-gnu",
    "riscv64": "riscv64-linux-gnu",
    "ppc64": "powerpc64-linux-musl",
    "ppc64le": "powerpc64le-linux-gnu",
    "s390x": "s390x-linux-gnu",
}


@dataclass
class Toolchain:
    command: Sequence[str]
    sources: Sequence[str] = ("first.c", "second.c")
    libraries: Sequence[str] = ()

    def build(self, *flags: str, folder: str = "build/one", reverse: bool = False) -> bytes:
        """The program's bytes, as if it were built in /`folder`."""
        with tempfile.TemporaryDirectory() as scratch:
            place = Path(scratch) / folder
            place.mkdir(parents=True)
            sources = [shutil.copy(HERE / name, place) for name in self.sources[:: -1 if reverse else 1]]
            words = [*self.command, f"-ffile-prefix-map={scratch}=", *flags, *sources, *self.libraries, "-o", "out"]
            subprocess.run(words, cwd=place, check=True)
            return (place / "out").read_bytes()


def clang(arch: str, *flags: str) -> Toolchain:
    shared = ["-O2", "-fPIC", "-shared", "-nostdlib", "-fuse-ld=lld", "-Wl,--build-id", "-fasynchronous-unwind-tables"]
    # Merged globals are reached by offsets from one base, so a longer string would change instructions.
    apart = ["-mllvm", "-ppc-global-merge=false"] if arch.startswith("ppc") else []
    return Toolchain(["clang-22", f"--target={TRIPLES[arch]}", *shared, *apart, *flags])
