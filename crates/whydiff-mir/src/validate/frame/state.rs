//! What is known of the registers and the frame at one point.

use super::layout::{Address, Base, Layout};
use super::unwind::Rules;
use crate::ids::SlotId;
use crate::riscv::{Convention, Register};

/// What a register or a saved word of the lowered function holds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Value<'a> {
    /// The register of the old function whose current value this is.
    pub mirrors: Option<Register>,
    /// The register whose value on entry this is.
    pub initial: Option<Register>,
    /// How many low bytes of those two it has.
    pub bytes: i64,
    pub address: Option<Address>,
    /// The instruction that put it there.
    pub writer: Option<&'a str>,
}

/// Wider than any register.
pub const WHOLE: i64 = 16;

impl<'a> Value<'a> {
    pub fn unknown(writer: &'a str) -> Self {
        Self { writer: Some(writer), ..Self::default() }
    }

    fn meet(&mut self, other: &Self) -> bool {
        let facts = |value: &Self| (value.mirrors, value.initial, value.bytes, value.address);
        let before = facts(self);
        self.mirrors = self.mirrors.filter(|_| self.mirrors == other.mirrors);
        self.initial = self.initial.filter(|_| self.initial == other.initial);
        self.address = self.address.filter(|_| self.address == other.address);
        self.bytes = self.bytes.min(other.bytes);
        if facts(self) != before {
            self.writer = other.writer.or(self.writer);
        }
        facts(self) != before
    }

    pub fn describe(&self) -> String {
        match (self.address, self.mirrors, self.initial, self.writer) {
            (Some(address), ..) => address.to_string(),
            (_, Some(register), ..) if self.bytes < WHOLE => format!("{} bytes of {register}", self.bytes),
            (_, Some(register), ..) => format!("the value that the code gave {register}"),
            (_, _, Some(register), _) => format!("{} bytes of what {register} held on entry", self.bytes.min(8)),
            (.., Some(writer)) => format!("what `{writer}` left there"),
            _ => "a value that depends on the path".to_owned(),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Saved<'a> {
    pub address: Address,
    pub size: i64,
    pub value: Value<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallFrame {
    pub size: i64,
    /// Where the old function first found sp within it.
    pub sp: Option<Address>,
}

#[derive(Clone)]
pub struct State<'a> {
    pub registers: [Value<'a>; 64],
    /// The addresses and numbers that the old function's integer registers hold.
    pub wanted: [Option<Address>; 32],
    /// The old function's spill slots that hold an object's address, where it matters.
    pub spilled: Vec<(SlotId, Address)>,
    pub saved: Vec<Saved<'a>>,
    pub rules: Rules,
    /// The inserted instruction that may have raised sp past objects or allocations in use.
    pub released: Option<&'a str>,
    pub call_frame: Option<CallFrame>,
    /// Whether the old function may have used an object, or taken one's address.
    pub uses_objects: bool,
    pub leaks_objects: bool,
    /// How far inserted code has lowered sp since it last stored there.
    pub unprobed: i64,
}

impl<'a> State<'a> {
    pub fn on_entry(convention: &Convention) -> Self {
        let own = |index: usize| Some(Register(index as u8));
        let mut state = Self {
            registers: std::array::from_fn(|index| Value {
                mirrors: own(index),
                initial: own(index),
                bytes: WHOLE,
                ..Value::default()
            }),
            wanted: [None; 32],
            spilled: Vec::new(),
            saved: Vec::new(),
            rules: Rules::ON_ENTRY,
            released: None,
            call_frame: None,
            uses_objects: false,
            leaks_objects: false,
            unprobed: 0,
        };
        state.registers[Register::ZERO.index()].address = Some(Address::constant(0));
        state.wanted[Register::ZERO.index()] = Some(Address::constant(0));
        state.registers[Register::STACK.index()] = Value { address: Some(Address::ENTRY), ..Value::default() };
        if convention.has_frame_pointer {
            state.redefine(Register::FRAME, Some(Address::ENTRY.plus(-convention.varargs)));
        }
        state
    }

    pub fn get(&self, register: Register) -> Value<'a> {
        self.registers[register.index()]
    }

    pub fn set(&mut self, register: Register, value: Value<'a>) {
        if register != Register::ZERO {
            self.registers[register.index()] = value;
        }
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value<'a>> {
        self.registers.iter_mut().chain(self.saved.iter_mut().map(|saved| &mut saved.value))
    }

    /// The old function gives `register` a new value, so copies of the last one no longer mirror it.
    pub fn redefine(&mut self, register: Register, wanted: Option<Address>) {
        if register != Register::ZERO {
            self.values_mut().filter(|value| value.mirrors == Some(register)).for_each(|value| value.mirrors = None);
            self.wanted.get_mut(register.index()).into_iter().for_each(|known| *known = wanted);
        }
    }

    pub fn wanted(&self, register: Register) -> Option<Address> {
        self.wanted.get(register.index()).copied().flatten()
    }

    /// Notes it if `register` holds the address that the old function has there, however it was computed.
    pub fn settle(&mut self, register: Register, layout: &Layout) {
        let wanted = self.wanted(register).map(|wanted| layout.resolve(wanted));
        let value = &mut self.registers[register.index()];
        if wanted.is_some() && wanted == value.address {
            (value.mirrors, value.bytes) = (Some(register), WHOLE);
        }
    }

    /// Forgets the saved words that `is_lost` picks.
    pub fn spoil(&mut self, writer: &'a str, is_lost: impl Fn(&Saved) -> bool) {
        self.saved.iter_mut().filter(|saved| is_lost(saved)).for_each(|saved| saved.value = Value::unknown(writer));
    }

    /// sp is about to get a new dynamic value, so what was known of the last, and below the frame, no longer holds.
    pub fn forget_allocations(&mut self, layout: &Layout) {
        self.values_mut()
            .for_each(|value| value.address = value.address.filter(|address| address.base != Base::Dynamic));
        self.saved.retain(|saved| layout.is_at_least(saved.address, layout.bottom));
    }

    pub fn meet(&mut self, mut other: Self, layout: &Layout) -> bool {
        let sp = Register::STACK.index();
        let mut is_changed = false;
        // Before the first dynamic allocation, sp is at the bottom of the frame, which is one of the values it may get.
        let stacks = [&*self, &other].map(|state| state.registers[sp].address);
        if stacks.iter().flatten().any(|sp| sp.base == Base::Dynamic) {
            for state in [&mut *self, &mut other] {
                if let Some(known) =
                    state.registers[sp].address.as_mut().filter(|known| known.base == layout.bottom.base)
                {
                    *known = Address { base: Base::Dynamic, offset: known.offset.wrapping_sub(layout.bottom.offset) };
                }
            }
            is_changed = self.registers[sp].address != stacks[0];
        }
        for (value, other) in self.registers.iter_mut().zip(&other.registers) {
            is_changed |= value.meet(other);
        }
        for saved in &mut self.saved {
            let same = other.saved.iter().find(|other| (other.address, other.size) == (saved.address, saved.size));
            is_changed |= saved.value.meet(&same.map_or_else(Value::default, |same| same.value));
        }
        let before = (self.wanted, self.call_frame, self.uses_objects, self.leaks_objects, self.unprobed);
        self.wanted
            .iter_mut()
            .zip(other.wanted)
            .for_each(|(wanted, other)| *wanted = wanted.filter(|_| *wanted == other));
        if let Some((frame, other)) =
            self.call_frame.as_mut().zip(other.call_frame).filter(|(frame, other)| frame.sp != other.sp)
        {
            // Where the paths disagree, no later sp can match.
            frame.sp = Some(frame.sp.xor(other.sp).unwrap_or(Address::constant(0)));
        }
        is_changed |= self.rules.meet(&other.rules) | (self.released.is_none() && other.released.is_some());
        self.released = self.released.or(other.released);
        is_changed |= self.spilled.extract_if(.., |known| !other.spilled.contains(known)).count() > 0;
        self.uses_objects |= other.uses_objects;
        self.leaks_objects |= other.leaks_objects;
        self.unprobed = self.unprobed.max(other.unprobed);
        is_changed || before != (self.wanted, self.call_frame, self.uses_objects, self.leaks_objects, self.unprobed)
    }
}
