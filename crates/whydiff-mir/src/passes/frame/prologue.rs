//! Building the frame and taking it down, with the directives that let an unwinder follow.

use super::emit::{Emitter, def, imm, read};
use super::layout::Save;
use crate::model::RegFlags;
use crate::riscv::{Register, STACK_ALIGNMENT, fits_immediate};

const SP: Register = Register::STACK;
const FP: Register = Register::FRAME;

impl Emitter<'_, '_> {
    /// LLVM reads a DWARF number back as the narrowest register that has it.
    fn unwind_name(&self, save: &Save) -> String {
        format!("${}", self.function.register_name(save.register.physical(2)))
    }

    fn move_saved(&mut self, save: &Save, flags: RegFlags) {
        let offset = self.function.slots[save.slot].offset + self.frame.first_step;
        self.access((save.register, flags), save.bytes, read(SP), offset, Some(save.slot));
    }

    pub fn prologue(&mut self) {
        let (frame, convention) = (self.frame, &self.frame.convention);
        if frame.size == 0 {
            return;
        }
        self.flags = "frame-setup";
        self.allocate(frame.first_step, Some(0));
        for save in &frame.saves {
            // The body may read what the register held on entry, as it does for the return address.
            let live_ins = self.function.blocks.iter().take(1).flat_map(|entry| &entry.live_ins);
            let is_read = live_ins.flat_map(|live| Register::within(live.register)).any(|live| live == save.register);
            self.move_saved(save, if is_read { RegFlags::empty() } else { RegFlags::KILLED });
        }
        for save in &frame.saves {
            self.cfi(format!("offset {}, {}", self.unwind_name(save), self.function.slots[save.slot].offset));
        }
        if convention.has_frame_pointer {
            self.add(FP, SP, frame.first_step - convention.varargs, STACK_ALIGNMENT);
            self.cfi(format!("def_cfa {FP}, {}", convention.varargs));
        }
        self.allocate(frame.size - frame.first_step, (!convention.has_frame_pointer).then_some(frame.first_step));
        self.pass_vectors(-1);
        if convention.realigns && frame.probe_size.is_some_and(|page| frame.alignment > page) {
            // Rounding sp down may pass any of these pages.
            self.allocate(frame.alignment, None);
            self.add(SP, SP, frame.alignment, STACK_ALIGNMENT);
        }
        if convention.realigns && fits_immediate(-frame.alignment) {
            self.emit("ANDI", vec![def(SP), read(SP), imm(-frame.alignment)]);
        } else if convention.realigns {
            // The return address has been saved, so its register is free unless the body reads it.
            let (shift, scratch) = (frame.alignment.trailing_zeros().into(), Register::RETURN_ADDRESS);
            self.emit("SRLI", vec![def(scratch), read(SP), imm(shift)]);
            self.emit("SLLI", vec![def(SP), read(scratch), imm(shift)]);
            if let Some(save) = frame.saves.first().filter(|_| self.function.frame_flag("isReturnAddressTaken")) {
                let offset = self.function.slots[save.slot].offset + convention.varargs;
                self.access((scratch, RegFlags::DEF), save.bytes, read(FP), offset, Some(save.slot));
            }
        }
        if convention.realigns {
            self.probe();
        }
        if convention.has_base_pointer {
            self.add(Register::BASE, SP, 0, 1);
        }
        self.flags = "";
    }

    pub fn epilogue(&mut self) {
        let (frame, convention) = (self.frame, &self.frame.convention);
        if frame.size == 0 {
            return;
        }
        self.flags = "frame-destroy";
        if convention.realigns || frame.is_dynamic {
            self.add(SP, FP, convention.varargs - frame.first_step, STACK_ALIGNMENT);
        } else {
            self.pass_vectors(1);
            self.add(SP, SP, frame.size - frame.first_step, STACK_ALIGNMENT);
        }
        if convention.has_frame_pointer {
            self.cfi(format!("def_cfa {SP}, {}", frame.first_step));
        } else if frame.first_step < frame.size {
            self.cfi(format!("def_cfa_offset {}", frame.first_step));
        }
        frame.saves.iter().for_each(|save| self.move_saved(save, RegFlags::DEF));
        frame.saves.iter().for_each(|save| self.cfi(format!("restore {}", self.unwind_name(save))));
        self.add(SP, SP, frame.first_step, STACK_ALIGNMENT);
        self.cfi("def_cfa_offset 0".to_owned());
        self.flags = "";
    }
}
