//! LLVM IR and bitcode from LLVM 5 to 22, without LLVM.
//!
//! [`read`] takes text or bitcode and gives [`Module`]s, which [`Module::print`] writes as text.
//!
//! ```
//! let module = whydiff_ir::text::parse(b"define i32 @f(i32 %a) #0 { ret i32 %a } attributes #0 = { \"k\"=\"v\" }")?;
//! assert_eq!(module.symbol("f").and_then(|f| f.attribute("k")), Some("v".into()));
//! # Ok::<(), whydiff_ir::text::SyntaxError>(())
//! ```

pub mod bitcode;
pub mod compare;
mod inspect;
mod model;
mod numbers;
mod print;
pub mod run;
pub mod text;
mod uses;

pub use inspect::{Symbol, SymbolKind};
pub use model::Module;
pub use print::{PrintError, PrintOptions, print_all};

/// The largest file that is read, in bytes. Indices are 32 bits wide.
const LARGEST_INPUT: usize = 1 << 30;

/// Why a file could not be read.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ReadError {
    /// It is text with a mistake.
    #[error(transparent)]
    Syntax(#[from] text::SyntaxError),
    /// It is bitcode that is damaged or too new.
    #[error(transparent)]
    Bitcode(#[from] bitcode::BitcodeError),
}

/// The modules in a file of text or bitcode, or those that are embedded in any other file.
pub fn read(bytes: &[u8]) -> Result<Vec<Module<'_>>, ReadError> {
    let mut files = bitcode::find_modules(bytes);
    if files.is_empty() && !bitcode::is_bitcode(bytes) {
        return Ok(vec![text::parse(bytes)?]);
    }
    if files.len() <= 1 && bitcode::is_bitcode(bytes) {
        files = std::iter::once(0..bytes.len()).collect();
    }
    let mut modules = Vec::new();
    for range in files {
        modules.append(&mut bitcode::File::read(&bytes[range])?.modules);
    }
    Ok(modules)
}
