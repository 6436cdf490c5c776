#!/usr/bin/env python3
"""Checks the .pyc reader against Python's `dis`, and the image readers against the tools that make the images."""

import dis
import email
import marshal
import os
import py_compile
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import CodeType

WHYDIFF = Path(sys.argv[1]).resolve()
TREE = Path(email.__file__).parent
MAKERS = [
    "mksquashfs {tree} image -comp gzip",
    "mksquashfs {tree} image -comp xz -b 8192",
    "mksquashfs {tree} image -comp zstd -no-fragments",
    "mksquashfs {tree} image -comp lz4",
    "genisoimage -R -J -o image {tree}",
    "mke2fs -t ext2 -b 1024 -d {tree} image 20M",
    "mke2fs -t ext4 -b 4096 -d {tree} image 20M",
    "mke2fs -t ext4 -O inline_data -d {tree} image 20M",
    "(cd {tree} && find . | cpio -o -H newc) > image",
]


def show(*path: str | Path) -> str:
    """What follows the line that names the file."""
    shown = subprocess.run([WHYDIFF, "show", *path], check=True, capture_output=True, text=True).stdout
    return shown.partition("\n")[2]


def instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Those of inner code objects first, as they are stored."""
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from instructions(constant)
    yield from dis.get_instructions(code)


def check_bytecode() -> None:
    count = 0
    for source in sorted(TREE.glob("*.py"))[:8]:
        py_compile.compile(str(source), "module.pyc")
        expected = list(instructions(marshal.loads(Path("module.pyc").read_bytes()[16:])))
        found = re.findall(r"^ +([A-Z][A-Z_0-9]+) (.*)", show("module.pyc"), re.MULTILINE)
        assert [name for name, _ in found] == [instruction.opname for instruction in expected], source
        for (_, operand), instruction in zip(found, expected):
            if instruction.opcode in dis.hasname + dis.haslocal + dis.hasfree:
                names = instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)
                assert tuple(re.findall(r'"(.*?)"', operand)) == names, (source, operand, instruction)
        count += len(found)
    print(f"Python 3.{sys.version_info.minor}: {count} instructions agree")


def check_images() -> None:
    for maker in MAKERS:
        Path("image").unlink(missing_ok=True)
        subprocess.run(f"PATH=$PATH:/sbin; {maker.format(tree=TREE)}", shell=True, check=True, capture_output=True)
        for name in "_header_value_parser.py", "mime/base.py", "quoprimime.py":
            assert show("image", name) == show(TREE / name), (maker, name)
    print(f"{len(MAKERS)} images give back their files")


with tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)
    check_bytecode()
    if "--bytecode" not in sys.argv:
        check_images()
