"""Seeded edits of one Machine IR function that keep its form, as the mistakes of a back end would."""

import random
import re
from collections.abc import Callable
from dataclasses import dataclass

REGISTER = r"\$(?:x\d+|f\d+_[dfh]|[vsa]gpr\d+(?:_[vsa]gpr\d+)*)\b"
NUMBER = r"(?<=, )-?\d+(?=,|$| ::)"
SLOT = r"%stack\.\d+\b(?!\.)"
# What allocation and frame lowering add or change.
PASS_WORK = rf"COPY|SI_SPILL|SI_RESTORE|frame-|{SLOT}|\$x[289]\b|LUI|_MOV_B"
WIDTHS = (
    {"SD", "SW", "SH"},
    {"LD", "LW", "LWU", "LH"},
    {"FSD", "FSW"},
    {"FLD", "FLW"},
    {"ADD", "SUB"},
    {"ADDI", "ADDIW"},
)


def kind(register: str) -> str:
    return re.sub(r"\d+", "", register)


@dataclass
class Edit:
    """The lines of a file. Each method makes one mistake in them, or none if the place that it drew has no room."""

    lines: list[str]
    code: list[int]
    registers: list[str]
    chance: random.Random

    def line(self, pattern: str = "") -> int:
        """An instruction that matches, mostly one of the pass's own."""
        is_own = self.chance.random() < 0.7
        draws = (self.chance.choice(self.code) for _ in range(2000))
        fitting = (at for at in draws if re.search(pattern, self.lines[at]))
        return next((at for at in fitting if not is_own or re.search(PASS_WORK, self.lines[at])), self.code[0])

    def replace(self, pattern: str, make: Callable[[str], str], at: int | None = None) -> None:
        at = self.line(pattern) if at is None else at
        if found := list(re.finditer(pattern, self.lines[at])):
            match = self.chance.choice(found)
            self.lines[at] = self.lines[at][: match.start()] + make(match[0]) + self.lines[at][match.end() :]

    def like(self, register: str) -> str:
        return self.chance.choice([other for other in self.registers if kind(other) == kind(register)])

    def near(self, at: int) -> int:
        position = self.code.index(at) + self.chance.choice([-1, 1]) * self.chance.choice([1, 1, 2, 3, 5, 9, 30])
        return self.code[min(max(position, 0), len(self.code) - 1)]

    def register(self) -> None:
        self.replace(REGISTER, self.like)

    def interference(self) -> None:
        """A result gets another register, and so do its uses in the block."""
        at = self.line(f"{REGISTER} = ")
        if result := re.search(f"({REGISTER}) = ", self.lines[at]):
            old, new = re.escape(result[1]) + r"\b", self.like(result[1])
            self.lines[at] = re.sub(old, new, self.lines[at], count=1)
            while (at := at + 1) in self.code:
                defs, equals, uses = self.lines[at].rpartition(" = ")
                self.lines[at] = defs + equals + re.sub(old, new, uses)
                if re.search(old, defs):
                    break

    def base(self) -> None:
        self.replace(r"\$x[289]\b", lambda _: self.chance.choice(["$x2", "$x8", "$x9"]))

    def delete(self) -> None:
        del self.lines[self.line(PASS_WORK)]

    def move(self) -> None:
        at = self.line(PASS_WORK)
        self.lines.insert(self.near(at), self.lines.pop(at))

    def repeat(self) -> None:
        at = self.line(PASS_WORK)
        self.lines.insert(self.near(at), self.lines[at])

    def cross_mask(self) -> None:
        """A spill, a reload or a vector copy goes to the other side of a change of the exec mask."""
        at = self.line(r"^    \$exec\w* = S_OR_B")
        if at + 1 in self.code and re.search(r"SI_SPILL_A?V|\$vgpr\w+ = COPY", self.lines[at + 1]):
            self.lines.insert(at, self.lines.pop(at + 1))

    def number(self) -> None:
        """An offset, or a lane."""
        step = self.chance.choice([-1, 1]) * self.chance.choice([1, 4, 8, 8, 16, 16, 2048])
        self.replace(NUMBER, lambda number: str(int(number) + step), self.line(f"(?=.*(?:{PASS_WORK})).*{NUMBER}"))

    def width(self) -> None:
        family = sorted(self.chance.choice(WIDTHS))
        at = self.line(rf"\b(?:{'|'.join(family)}) ")
        self.replace(rf"\b(?:{'|'.join(family)})\b", lambda _: self.chance.choice(family), at)
        suffix = "_f" if re.search(r"\bF[LS]W ", self.lines[at]) else "_d"
        self.lines[at] = re.sub(r"_[df]\b", suffix, self.lines[at]) if family[0][0] == "F" else self.lines[at]

    def slot(self) -> None:
        """One access goes to another slot, or all do, as if the two were never live together."""
        at = self.line(SLOT)
        found = [re.search(SLOT, self.lines[line]) for line in (at, self.line(SLOT))]
        if found[0] and found[1]:
            for line in self.chance.choice([[at], self.code]):
                self.lines[line] = re.sub(rf"{found[0][0]}\b", found[1][0], self.lines[line])

    def table(self) -> None:
        field = r"(?:(?<= offset: )|(?<= size: )|(?<=stackSize:       ))-?\d+"
        if rows := [at for at, line in enumerate(self.lines) if re.search(field, line)]:
            step = self.chance.choice([-16, -8, -4, 4, 8, 16])
            self.replace(field, lambda number: str(int(number) + step or step), self.chance.choice(rows))

    def flag(self) -> None:
        use = f"(?<!killed )(?<!undef )(?<!renamable )(?<=[A-Z,\\d] )(?:renamable )?{REGISTER}(?=,|$)"
        flag = self.chance.choice(["killed", "undef", "dead"])
        self.replace(r"(?<=^    )(?!dead)(?=.* = )" if flag == "dead" else use, lambda old: f"{flag} {old}")

    def live_in(self) -> None:
        rows = [at for at, line in enumerate(self.lines) if line.startswith("    liveins:")]
        self.replace(rf"{REGISTER}(?::\w+)?, ", lambda _: "", self.chance.choice(rows))


MISTAKES = (
    *(Edit.register, Edit.interference, Edit.base, Edit.delete, Edit.move, Edit.repeat, Edit.cross_mask),
    *(Edit.number, Edit.width, Edit.slot, Edit.table, Edit.flag, Edit.live_in),
)


def loosen(text: str) -> str:
    """Takes out what tells that a register is dead, so that only the values can give a mistake away."""
    head, body = text.split("\nbody:")
    live = ", ".join(sorted(set(re.findall(REGISTER, body))))
    entry, *others = re.split(r"(?<=\n)(?=  bb\.[1-9])", re.sub(r"\b(?:killed|dead) ", "", body))
    return f"{head}\nbody:{entry}" + "".join(block.replace("\n", f"\n    liveins: {live}\n", 1) for block in others)


def miscompile(text: str, chance: random.Random) -> tuple[str, str]:
    """The name of a mistake, and `text`, a file of one function, with it."""
    lines = text.split("\n")
    start = next(at for at, line in enumerate(lines) if line.startswith("body:"))
    code = [at for at in range(start, len(lines)) if re.match(r"    (?!liveins|successors)\S", lines[at])]
    registers = sorted(set(re.findall(REGISTER, "\n".join(lines[start:]))))
    while True:
        mistake, edit = chance.choice(MISTAKES), Edit(lines.copy(), code, registers, chance)
        if mistake in ((Edit.base, Edit.width) if "amdgcn" in text else (Edit.cross_mask,)):
            continue
        mistake(edit)
        if edit.lines != lines:
            return mistake.__name__, "\n".join(edit.lines)
