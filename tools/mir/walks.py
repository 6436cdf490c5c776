"""Runs allocated AMDGPU Machine IR without a GPU: each result is a hash of its opcode and its inputs.

Two functions that differ in their trace do different things. It knows nothing of the exec mask.
"""

import random
import re

MOVES = ("COPY", "SI_SPILL", "SI_RESTORE")
EFFECTS = re.compile("STORE|ATOMIC|BRANCH|CALL|RETURN|ENDPGM|_term|SAVEEXEC")
OPERAND = re.compile(r"\$\w+|%stack\.\d+|-?\d+|@\w+")


# `None` is undefined: it comes from an IMPLICIT_DEF.
Value = int | None


def combine(*parts: str | Value) -> Value:
    return None if None in parts else hash(parts)


def cells(name: str) -> list[str]:
    return name[1:].split("_") if "gpr" in name else [name]


def step(line: str, values: dict[str, Value], trace: list[Value]) -> None:
    """What an instruction does not really write or read, such as a wider implicit operand of a move, is left out."""
    results, _, rest = line.split(" :: ")[0].rpartition(" = ")
    opcode = re.search(r"[A-Z]\w+", rest)
    assert opcode, line
    name, operands = opcode[0], rest[opcode.end() :].split(",")
    written = [cell for result in OPERAND.findall(results) for cell in cells(result)]
    words = [
        word
        for operand in operands
        if not re.search("undef|implicit-def", operand)
        for word in OPERAND.findall(operand)
    ]

    def read(places: list[str]) -> list[Value]:
        return [values.get(place, hash(place)) for place in places]

    if name in ("KILL", "IMPLICIT_DEF"):
        values.update(dict.fromkeys(written if name == "IMPLICIT_DEF" else []))
        return
    if name.startswith(MOVES):
        words = OPERAND.findall(rest[opcode.end() :])
        if name == "COPY":
            source = cells(words[0])
        elif name.endswith("_TO_VGPR"):
            source, written = cells(words[0]), [f"{written[0]}.{words[1]}"]
        elif name.endswith("_FROM_VGPR"):
            source = [f"{words[0][1:]}.{words[1]}"]
        elif written:
            source = [f"{words[0]}.{cell}" for cell in range(len(written))]
        else:
            source = cells(words[0])
            written = [f"{words[1]}.{cell}" for cell in range(len(source))]
        values.update(zip(written, read(source * (len(written) // len(source)))))
        return
    inputs = [cell for word in words if word != "$exec" or name.startswith("S_") for cell in cells(word)]
    result = combine(name, *read(inputs))
    written += [
        cell for operand in operands if "implicit-def" in operand for cell in cells(OPERAND.findall(operand)[0])
    ]
    # The low half of a 64-bit sum does not depend on the addend's high half, which LLVM may leave undefined.
    is_sum = name.startswith("V_MAD_U64_U32") and "gpr" in operands[2]
    low = combine(name, *read(inputs[:-2])) if is_sum else result
    values.update({cell: combine(result if position else low, position) for position, cell in enumerate(written)})
    if EFFECTS.search(name):
        trace.append(result)


def trace(text: str, walks: int = 12) -> list[Value]:
    """All that leaves the function, along some seeded walks through its blocks."""
    blocks = dict(re.findall(r"^  bb\.(\d+).*\n((?:    .*\n|  \n)*)", text.split("\nbody:")[1], re.MULTILINE))
    effects: list[Value] = []
    for walk in range(walks):
        chance, values, block = random.Random(walk), dict[str, Value](), "0"
        for _ in range(4 * len(blocks)):
            for line in re.findall(r"^    (?!liveins|successors)\S.*", blocks[block], re.MULTILINE):
                step(line, values, effects)
            if not (successors := re.findall(r"%bb\.(\d+)\(", blocks[block])):
                break
            block = chance.choice(successors)
    return effects


def agree(right: list[Value], other: list[Value]) -> bool:
    return len(right) == len(other) and all(wanted in (None, found) for wanted, found in zip(right, other))
