//! Typed indices.

macro_rules! indexes {
    ($name:ident: $($container:ty),*) => {$(
        impl<T> std::ops::Index<$name> for $container {
            type Output = T;
            #[inline]
            fn index(&self, id: $name) -> &T {
                &self[usize::from(id)]
            }
        }

        impl<T> std::ops::IndexMut<$name> for $container {
            #[inline]
            fn index_mut(&mut self, id: $name) -> &mut T {
                &mut self[usize::from(id)]
            }
        }
    )*};
}

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident($raw:ty);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub $raw);

        impl From<usize> for $name {
            #[inline]
            fn from(index: usize) -> Self {
                Self(index as $raw)
            }
        }

        impl From<$name> for usize {
            #[inline]
            fn from(id: $name) -> usize {
                id.0 as usize
            }
        }

        indexes!($name: Vec<T>, [T]);
    )*};
}

ids! {
    /// A row of the target's opcode table.
    Opcode(u16);
    /// A physical register.
    PhysReg(u16);
    /// The smallest part of a register that can overlap another.
    Unit(u16);
    /// A sub-register index.
    SubIndex(u16);
    /// A register class.
    ClassId(u16);
    /// A named set of registers that a call preserves.
    MaskId(u16);
    /// A virtual register, by position in its function's table, whatever its name.
    VirtReg(u32);
    /// A block, by position in its function, whatever its number.
    BlockId(u32);
    /// A stack object, fixed or not, by position in its function's table.
    SlotId(u32);
}

/// Target ids from here up stand for names that the tables lack; the function keeps their text.
pub const FIRST_FOREIGN: u16 = 0xc000;

/// One bit for each lane of a register.
pub type Lanes = u64;
