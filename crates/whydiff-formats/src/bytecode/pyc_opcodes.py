"""Prints the running interpreter's part of pyc_opcodes.txt. Run it with each supported Python, oldest first."""

import dis
import importlib.util
import sys
import textwrap


def describe(number: int, name: str) -> str:
    tables = {"c": dis.hasconst, "n": dis.hasname, "l": dis.haslocal, "f": dis.hasfree}
    operand = next((letter for letter, numbers in tables.items() if number in numbers), "")
    caches = getattr(dis, "_inline_cache_entries", {})
    count = caches.get(name, 0) if isinstance(caches, dict) else caches[number]
    return f"{number}:{name}:{operand}:{count or ''}".rstrip(":")


magic = int.from_bytes(importlib.util.MAGIC_NUMBER[:2], "little")
print(f"# 3.{sys.version_info.minor} {magic}")
opcodes = sorted((number, name) for name, number in dis.opmap.items() if number < 256 and "INSTRUMENTED" not in name)
print(textwrap.fill(" ".join(describe(*opcode) for opcode in opcodes), 120))
