#!/usr/bin/env python3
"""Times `whydiff show --disassemble` against GNU objdump and llvm-objdump, on Debian's libraries.

Needs apt, dpkg-deb, binutils-multiarch, binutils-ia64-linux-gnu and llvm-objdump.
"""

import getpass
import shutil
import subprocess
from pathlib import Path

import harness

# Our name for the architecture, Debian's, the package, and the library in it.
LIBRARIES = [
    ("i386", "i386", "libigc1", "libigc.so.*"),
    ("x86-64", "amd64", "libigc1", "libigc.so.*"),
    ("aarch64", "amd64", "libc6-arm64-cross", "libc.so.6"),
    ("arm", "amd64", "libc6-armel-cross", "libc.so.6"),
    ("thumb", "amd64", "libc6-armhf-cross", "libc.so.6"),
    ("riscv64", "amd64", "libc6-riscv64-cross", "libc.so.6"),
    ("ppc64", "amd64", "libc6-ppc64-cross", "libc.so.6"),
    ("ppc64le", "amd64", "libc6-ppc64el-cross", "libc.so.6"),
    ("s390x", "amd64", "libc6-s390x-cross", "libc.so.6"),
]


def fetch(inputs: Path, debian_arch: str, package: str, pattern: str) -> Path:
    """Unpacks a package, with package lists of its own so that the system need not know the architecture."""
    folder, lists = inputs / f"{package}-{debian_arch}", inputs / f"lists-{debian_arch}"
    if not (folder / "usr").exists():
        folder.mkdir(parents=True, exist_ok=True)
        options = [
            f"APT::Architecture={debian_arch}",
            f"APT::Architectures={debian_arch}",
            f"APT::Sandbox::User={getpass.getuser()}",
            f"Dir::State::Lists={lists}",
            f"Dir::Cache={lists}/cache",
            "Dir::State::Status=/dev/null",
        ]
        apt = ["apt-get", "-qq", *(word for option in options for word in ("-o", option))]
        if not lists.exists():
            (lists / "partial").mkdir(parents=True)
            subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, "download", package], cwd=folder, check=True)
        subprocess.run(["dpkg-deb", "-x", next(folder.glob("*.deb")), folder], check=True)
    return next(path for path in folder.rglob(pattern) if not path.is_symlink())


def ia64_object(inputs: Path, copies: int = 4000) -> Path:
    """Debian has no IA-64 library, so this assembles the test sample many times, with other registers each time."""
    path = inputs / "ia64.o"
    sample = (harness.ROOT / "crates/whydiff-disasm/tests/fixtures/sample-ia64.s").read_text()
    parts = []
    for copy in range(copies):
        text = sample
        for name in "leaf", "hoisted", "through_tables", "counter", "(table", "table:", "table,":
            text = text.replace(name, name.rstrip(":,") + f"_{copy}" + name[len(name.rstrip(":,")) :])
        for number, register in enumerate(["r14", "r15", "r16", "r17"]):
            text = text.replace(register, f"R{14 + (copy // 3**number + 4 * number) % 18}")
        parts.append(text.replace("R", "r").replace("0x123456789abcdef", hex(copy * 0x9E3779B97F4A7)))
    inputs.mkdir(parents=True, exist_ok=True)
    subprocess.run(["ia64-linux-gnu-as", "-W", "-o", path, "-"], input="".join(parts), text=True, check=True)
    return path


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("architectures", nargs="*", help="only these")
    arguments = parser.parse_args()
    inputs = arguments.inputs.resolve() / "disasm"
    llvm = next(filter(shutil.which, ["llvm-objdump-22", "llvm-objdump-19", "llvm-objdump"]))
    rows = []
    for arch, *source in [*LIBRARIES, ("ia64",)]:
        if arguments.architectures and arch not in arguments.architectures:
            continue
        path = fetch(inputs, *source) if source else ia64_object(inputs)
        peers = ["objdump", llvm] if source else ["ia64-linux-gnu-objdump"]
        ours = harness.measure([arguments.whydiff, "show", "--disassemble", path])
        theirs = [harness.measure([peer, "-d", "--no-show-raw-insn", path]).seconds for peer in peers]
        times = [f"{seconds:.3f} s" for seconds in (ours.seconds, *theirs)] + ["-"] * (2 - len(theirs))
        name = f"{path.name}, {path.stat().st_size / 1e6:.1f} MB"
        rows.append([arch, name, *times, f"{min(theirs) / ours.seconds:.1f}x"])
    harness.print_table(["Architecture", "Input", "whydiff", "GNU objdump", "llvm-objdump", "Over the faster"], rows)


if __name__ == "__main__":
    main()
