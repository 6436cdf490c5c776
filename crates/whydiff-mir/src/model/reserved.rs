//! The registers that a function sets aside, beyond those that its target always does.

use foldhash::HashSet;

use super::{Function, SlotKind};
use crate::ids::{PhysReg, Unit};
use crate::target::Arch;

impl Function<'_> {
    pub fn has_variable_sized_objects(&self) -> bool {
        self.slots.iter().any(|slot| slot.kind == SlotKind::VariableSized)
    }

    pub fn max_alignment(&self) -> u64 {
        let objects = self.slots.iter().filter(|slot| !slot.fixed).filter_map(|slot| slot.alignment);
        objects.chain(self.frame_number("maxAlignment").map(i64::unsigned_abs)).max().unwrap_or(1).max(1)
    }

    /// Whether its attributes or its use of the frame ask for a frame pointer on any target.
    pub fn asks_for_frame_pointer(&self) -> bool {
        let by_attribute = match self.attributes.value("frame-pointer") {
            Some("all") => true,
            Some("non-leaf" | "non-leaf-no-reserve") => self.frame_flag("hasCalls"),
            _ => false,
        };
        by_attribute
            || self.has_variable_sized_objects()
            || self.frame_flag("isFrameAddressTaken")
            || self.realigns_stack()
    }

    pub fn realigns_stack(&self) -> bool {
        (self.max_alignment() > 16 || self.attributes.value("stackrealign").is_some())
            && self.attributes.value("no-realign-stack").is_none()
    }

    /// The registers that this function may have set aside. Where LLVM's choice rests on state that the text does
    /// not record, the register is included.
    pub fn possibly_reserved(&self) -> Vec<PhysReg> {
        let registers = &self.target().registers;
        let opaque = ["hasOpaqueSPAdjustment", "hasStackMap", "hasPatchPoint"].iter().any(|key| self.frame_flag(key))
            || ["callsEHReturn", "callsUnwindInit", "hasEHFunclets"].iter().any(|key| self.property(key) == Some(true));
        let frame = self.asks_for_frame_pointer()
            || opaque
            || self.attributes.value("frame-pointer").is_some_and(|kind| kind != "none");
        let base = self.has_variable_sized_objects() || opaque;
        let call_frame = self.frame_number("maxCallFrameSize").unwrap_or(i64::MAX);
        let on = |system| self.subtarget.triple.contains(system);
        let narrow = self.subtarget.triple.starts_with('i');
        let conditions: &[(&str, bool)] = match self.target().arch {
            Arch::RiscV => &[("x8", frame), ("x9", base || self.max_alignment() > 16)],
            Arch::X86 => &[("rbp", frame || narrow), ("rbx", base), ("rsi", base && narrow)],
            Arch::AArch64 => &[
                ("fp", frame || call_frame > 255 || on("apple")),
                ("x19", base),
                ("x18", ["apple", "darwin", "windows", "android", "fuchsia", "ohos"].into_iter().any(on)),
            ],
            Arch::Amdgpu => &[("sgpr34", self.max_alignment() > 16)],
            Arch::Other => &[],
        };
        let mut reserved: Vec<PhysReg> =
            conditions.iter().filter(|(_, holds)| *holds).filter_map(|(name, _)| registers.names.find(name)).collect();
        if matches!(self.target().arch, Arch::RiscV | Arch::AArch64) {
            let fixed = |number: &u32| self.subtarget.has(&format!("reserve-x{number}"));
            reserved.extend((1..32).filter(fixed).filter_map(|x| registers.names.find::<PhysReg>(&format!("x{x}"))));
        }
        reserved.extend(self.registers_in_target_fields());
        reserved
    }

    /// Whether it is one of AMDGPU's numbered registers, of which a function's budget decides how many are reserved.
    pub fn is_in_budget(&self, register: PhysReg) -> bool {
        let number = self.register_name(register).split_once("gpr").map(|(_, number)| number);
        number.is_some_and(|number| number.starts_with(|first: char| first.is_ascii_digit()))
    }

    /// The units that register allocation must leave alone, whatever the register budget.
    pub fn reserved_units(&self) -> HashSet<Unit> {
        let (target, mut reserved) = (self.target(), self.registers_in_target_fields());
        // A tuple is reserved if any part is, so only registers of one or two units say which parts are.
        let is_plain = |&register: &PhysReg| match target.arch {
            Arch::Amdgpu => !self.is_in_budget(register),
            _ => target.registers.units(register).count() == 1,
        };
        reserved.extend(self.subtarget.reserved().iter().filter(is_plain));
        match target.arch {
            Arch::RiscV => {
                reserved.extend(crate::riscv::Convention::of(self).reserved.iter().map(|each| each.physical(8)))
            }
            _ => reserved.extend(self.possibly_reserved()),
        }
        reserved.into_iter().flat_map(|register| target.registers.units(register)).collect()
    }

    /// The registers that AMDGPU's `machineFunctionInfo` gives a job of their own.
    pub fn registers_in_target_fields(&self) -> Vec<PhysReg> {
        const KEYS: [&str; 7] = [
            "scratchRSrcReg",
            "frameOffsetReg",
            "stackPtrOffsetReg",
            "wwmReservedRegs",
            "vgprForAGPRCopy",
            "sgprForEXECCopy",
            "longBranchReservedReg",
        ];
        let names = &self.target().registers.names;
        // These stand in where a file names no register.
        let stand_ins = KEYS.iter().zip(["private_rsrc_reg", "fp_reg", "sp_reg"]);
        let mut named: Vec<PhysReg> = stand_ins
            .filter(|(key, _)| self.target_field(key).is_none())
            .filter_map(|(_, name)| names.find(name))
            .collect();
        for field in KEYS.iter().filter_map(|key| self.target_field(key)) {
            field.each_scalar(&mut |text| {
                named.extend(text.strip_prefix('$').and_then(|name| names.find::<PhysReg>(name)))
            });
        }
        named
    }
}
