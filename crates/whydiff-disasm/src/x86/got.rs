//! Follows the register that holds the GOT's address in position-independent i386 code.

use iced_x86::{Code, Decoder, FlowControl, Mnemonic, OpKind, Register};

use super::{Decoded, byte_field};
use crate::flow::{Action, Convention, Flow, High, Low, Registers, Slot};
use crate::machine::Scan;
use crate::{Image, Role};

const EAX: Registers = 1;
const ECX: Registers = 1 << 1;
const EDX: Registers = 1 << 2;
const EBX: Registers = 1 << 3;
const ESP: Registers = 1 << 4;
const EBP: Registers = 1 << 5;
const ESI_EDI: Registers = 0b11 << 6;
const CONVENTION: Convention = Convention { results: EAX | EDX, preserved: EBX | EBP | ESI_EDI };

/// Smaller displacements are mostly offsets in structures.
const FAR: u64 = 0x1000;

pub(super) struct Tracker {
    got: u64,
    flow: Flow,
    /// For each low part, whether it looks relative to the GOT even where the function sets up no pointer: the PLT,
    /// and the cold part of a function, inherit theirs.
    plausible: Vec<bool>,
    /// What the last direct call pushed, which is how code learns its own address.
    return_address: Option<u64>,
    has_frame_pointer: bool,
}

/// The number of the 32-bit register that `register` is or is part of.
fn number(register: Register) -> Option<u8> {
    let index = |first: Register| register as u8 - first as u8;
    match register {
        _ if register.is_gpr32() => Some(index(Register::EAX)),
        _ if register.is_gpr16() => Some(index(Register::AX)),
        _ if register.is_gpr8() => Some(index(Register::AL) & 3),
        _ => None,
    }
}

fn bit(register: Register) -> Registers {
    number(register).map_or(0, |number| 1 << number)
}

fn slot(decoded: &Decoded) -> Option<Slot> {
    let offset = decoded.memory_displacement32() as i32;
    match (decoded.memory_base(), decoded.memory_index()) {
        (Register::ESP, Register::None) => Some(Slot::Stack(offset)),
        (Register::EBP, Register::None) => Some(Slot::Frame(offset)),
        _ => None,
    }
}

impl Tracker {
    pub fn new(got: u64) -> Self {
        Self { got, flow: Flow::default(), plausible: Vec::new(), return_address: None, has_frame_pointer: false }
    }

    pub fn clear(&mut self) {
        self.flow.clear();
        self.plausible.clear();
        self.return_address = None;
        self.has_frame_pointer = false;
    }

    /// `decoder` has just read `decoded`. It is `None` if the instruction's constants are accounted for.
    pub fn describe(
        &mut self,
        scan: &mut Scan<'_>,
        image: &Image,
        offset: u32,
        decoded: &Decoded,
        decoder: Option<&Decoder<'_>>,
    ) {
        if let Some(decoder) = decoder.filter(|_| decoded.memory_displ_size() == 4) {
            self.describe_displacement(offset, decoded, decoder);
        }
        let first = number(decoded.op0_register());
        let is_stack = decoded.op0_register() == Register::ESP;
        let action = match decoded.code() {
            Code::Add_rm32_imm8 | Code::Add_rm32_imm32 if is_stack => Action::MoveStack(decoded.immediate(1) as i32),
            Code::Sub_rm32_imm8 | Code::Sub_rm32_imm32 if is_stack => {
                Action::MoveStack((decoded.immediate(1) as i32).wrapping_neg())
            }
            Code::Add_rm32_imm32 | Code::Add_EAX_imm32 if let (Some(register), Some(_)) = (first, decoder) => {
                return self.describe_addition(scan, image, offset, decoded, register);
            }
            Code::Mov_rm32_r32 | Code::Mov_r32_rm32 => match (first, number(decoded.op1_register()), slot(decoded)) {
                (Some(to), Some(from), _) => {
                    self.has_frame_pointer |= 1 << to == EBP && 1 << from == ESP;
                    Action::Copy { to, from }
                }
                (Some(to), None, Some(slot)) => Action::Reload { to, slot },
                (Some(to), None, None) => Action::Write(1 << to),
                (None, Some(from), Some(slot)) => Action::Spill { from, slot },
                (None, ..) => return,
            },
            Code::Push_r32 | Code::Push_rm32 | Code::Pushd_imm8 | Code::Pushd_imm32 => {
                self.flow.push(offset, Action::MoveStack(-4));
                let slot = Slot::Stack(0);
                first.map_or(Action::Overwrite(slot), |from| Action::Spill { from, slot })
            }
            Code::Pop_r32 if let Some(to) = first => {
                self.flow.push(offset, Action::Reload { to, slot: Slot::Stack(0) });
                Action::MoveStack(4)
            }
            _ => match decoded.flow_control() {
                FlowControl::Next => return self.describe_writes(offset, decoded),
                FlowControl::Call => {
                    self.return_address = Some(decoded.next_ip());
                    if decoded.near_branch_target() == decoded.next_ip() { Action::MoveStack(-4) } else { Action::Call }
                }
                FlowControl::IndirectCall | FlowControl::Interrupt => Action::Call,
                FlowControl::IndirectBranch => Action::Dispatch,
                FlowControl::Return | FlowControl::Exception => Action::Stop,
                kind => {
                    let target = scan.offset_of(decoded.near_branch_target());
                    return self.flow.jump(offset, target, kind != FlowControl::UnconditionalBranch);
                }
            },
        };
        self.flow.push(offset, action);
    }

    fn describe_displacement(&mut self, offset: u32, decoded: &Decoded, decoder: &Decoder<'_>) {
        let index = if decoded.memory_index_scale() == 1 { bit(decoded.memory_index()) } else { 0 };
        let bases = bit(decoded.memory_base()) | index;
        let stack = if self.has_frame_pointer { ESP | EBP } else { ESP };
        if bases != 0 && bases & stack == 0 {
            let addend = i64::from(decoded.memory_displacement32() as i32);
            let field = byte_field(decoder.get_constant_offsets(decoded).displacement_offset(), 4);
            self.flow.low(bases, Low { offset, role: Role::Address, addend, field });
            self.plausible.push(bases & EBX != 0 || addend.unsigned_abs() >= FAR);
        }
    }

    fn describe_addition(&mut self, scan: &mut Scan<'_>, image: &Image, offset: u32, decoded: &Decoded, register: u8) {
        let field = byte_field(decoded.len() - 4, 4);
        let sum = self.return_address.map(|here| u64::from((here as u32).wrapping_add(decoded.immediate32())));
        match sum {
            Some(value) if value == self.got => {
                scan.refer(offset, Role::Address, value, field);
                return self.flow.high(High { offset, register, value, field: 0, absolute: false });
            }
            // Assembly code reaches its tables in the same way.
            Some(value) if self.return_address == Some(decoded.ip()) && image.spans(value) => {
                scan.refer(offset, Role::Possible, value, field);
            }
            _ => {}
        }
        self.flow.write(offset, register.into());
    }

    fn describe_writes(&mut self, offset: u32, decoded: &Decoded) {
        let first = bit(decoded.op0_register());
        let written = match decoded.mnemonic() {
            Mnemonic::Cmp | Mnemonic::Test | Mnemonic::Bt | Mnemonic::Nop | Mnemonic::Push => return,
            Mnemonic::Xchg | Mnemonic::Xadd | Mnemonic::Mulx => first | bit(decoded.op1_register()),
            Mnemonic::Mul | Mnemonic::Div | Mnemonic::Idiv | Mnemonic::Rdtsc | Mnemonic::Cmpxchg8b => EAX | EDX,
            Mnemonic::Imul if decoded.op_count() == 1 => EAX | EDX,
            Mnemonic::Cdq => EDX,
            Mnemonic::Cwde | Mnemonic::Cmpxchg => first | EAX,
            Mnemonic::Cpuid => EAX | EBX | ECX | EDX,
            _ if decoded.is_string_instruction() => first | ECX | ESI_EDI,
            _ => first,
        };
        if written != 0 {
            self.flow.push(offset, Action::Write(written));
        } else if let Some(slot) = slot(decoded).filter(|_| decoded.op0_kind() == OpKind::Memory) {
            self.flow.push(offset, Action::Overwrite(slot));
        }
    }

    /// Records the displacements that are, or may be, relative to the GOT.
    pub fn refer(&mut self, scan: &mut Scan<'_>, image: &Image) {
        self.flow.solve(CONVENTION);
        let mut certain = self.flow.pairs.iter().filter(|pair| pair.certain).map(|pair| pair.low).peekable();
        for (index, (low, &plausible)) in self.flow.lows.iter().zip(&self.plausible).enumerate() {
            let target = self.got.wrapping_add_signed(low.addend) & u64::from(u32::MAX);
            if std::iter::from_fn(|| certain.next_if_eq(&index)).count() > 0 {
                scan.refer(low.offset, Role::Address, target, low.field);
            } else if (plausible || !self.flow.highs.is_empty()) && image.spans(target) {
                scan.refer(low.offset, Role::Possible, target, low.field);
            }
        }
    }
}
