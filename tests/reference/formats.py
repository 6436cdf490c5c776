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
    "mksquashfs {tree} image -comp lzo",
    "genisoimage -R -J -o image {tree}",
    "mke2fs -t ext2 -b 1024 -d {tree} image 20M",
    "mke2fs -t ext4 -b 4096 -d {tree} image 20M",
    "mke2fs -t ext4 -O inline_data -d {tree} image 20M",
    "mke2fs -t ext4 -b 1024 -g 256 -O meta_bg,^resize_inode,^has_journal -d {tree} image 20M",
    "(cd {tree} && find . | cpio -o -H newc) > image",
]


def show(*path: str | Path) -> str:
    """What follows the line that names the file."""
    shown = subprocess.run([WHYDIFF, "show", *path], check=True, capture_output=True, text=True).stdout
    return shown.partition("\n")[2]


def code_objects(code: CodeType) -> Iterator[CodeType]:
    """Inner ones first, as they are stored."""
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_objects(constant)
    yield code


def check_lines(module: CodeType, shown: str) -> None:
    tables = re.findall(r"\t\d+ starts it; (.*)", shown)
    assert len(tables) == len(list(code_objects(module)))
    for code, table in zip(code_objects(module), tables):
        found = {int(offset, 16): int(line) for line, offset in re.findall(r"(-?\d+) at ([0-9a-f]+)", table)}
        for offset, line in dis.findlinestarts(code):
            assert found.get(offset) == line, (code, offset, line)


def check_bytecode() -> None:
    count = 0
    for source in sorted(TREE.glob("*.py"))[:8]:
        py_compile.compile(str(source), "module.pyc")
        module, shown = marshal.loads(Path("module.pyc").read_bytes()[16:]), show("module.pyc")
        listed = [instruction for code in code_objects(module) for instruction in dis.get_instructions(code)]
        expected = [instruction for instruction in listed if instruction.opname != "EXTENDED_ARG"]
        found = re.findall(r"^ +[0-9a-f]+:  (?!EXTENDED_ARG 0)([A-Z][A-Z_0-9]+) (.*)", shown, re.MULTILINE)
        assert [name for name, _ in found] == [instruction.opname for instruction in expected], source
        for (_, operand), instruction in zip(found, expected):
            if instruction.opcode in dis.hasname + dis.haslocal + dis.hasfree:
                names = instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)
                assert tuple(re.findall(r'"(.*?)"', operand)) == names, (source, operand, instruction)
            elif instruction.opcode in dis.hasjrel + dis.hasjabs:
                assert operand == f"to {instruction.argval:x}", (source, operand, instruction)
        check_lines(module, shown)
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
