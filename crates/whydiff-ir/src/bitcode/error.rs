//! Why bitcode could not be read.

/// What is wrong, before it is known where.
#[derive(Clone, Copy, Debug)]
pub struct Fault(pub &'static str);

pub type Result<T, E = Fault> = std::result::Result<T, E>;

#[inline(always)]
pub fn ensure(holds: bool, otherwise: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(Fault(otherwise)) }
}

/// Bitcode that is damaged, or that uses something from after LLVM 22.
#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "cannot read the bitcode{} at byte {offset}: {what}",
    .function.as_ref().map_or(String::new(), |name| format!(" of {name}"))
)]
pub struct BitcodeError {
    /// What is wrong.
    pub what: &'static str,
    /// The start of the block that is wrong, in bytes from the magic number.
    pub offset: usize,
    /// The function that the block belongs to.
    pub function: Option<String>,
}

impl Fault {
    pub fn at_bit(self, position: usize) -> BitcodeError {
        BitcodeError { what: self.0, offset: position / 8, function: None }
    }
}
