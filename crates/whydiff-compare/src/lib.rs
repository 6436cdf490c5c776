//! The engine of whydiff: [`compare`] two files or folders, and get a tree of differences and their causes.
//!
//! Each comparer returns a [`Node`] that carries typed findings: evidence of a cause, or a consequence that it has
//! checked. One pass at the end groups the findings into [`Cause`]s. If two files differ and their comparer finds no
//! cause, the engine compares their bytes, so a gap in a reader can never read as "same".
//!
//! ```no_run
//! use whydiff_compare::{Options, compare};
//!
//! let comparison = compare("old.deb".as_ref(), "new.deb".as_ref(), &Options::default())?;
//! for cause in &comparison.causes {
//!     println!("{}: {}", cause.kind, cause.summary);
//! }
//! # Ok::<(), whydiff_compare::Error>(())
//! ```

pub mod align;
mod attachment;
mod causes;
mod container;
mod deadline;
mod disk;
mod elf;
mod engine;
mod exclusions;
mod finding;
mod hints;
mod ir;
mod machine_ir;
mod opaque;
mod options;
mod pair;
pub mod recognise;
mod text;
mod tree;
mod unified;
mod version;
pub mod words;

pub use attachment::{Attachment, Fate, Image, LayoutPart};
pub use causes::{Cause, Comparison};
pub use engine::{compare, compare_bytes};
pub use exclusions::{Exclusions, Metadata, PatternError};
pub use finding::{Consequence, Evidence, Finding, Group, Statement};
pub use options::{DebugPackages, Options, Progress};
pub use pair::{Pair, Side};
pub use text::explain as explain_lines;
pub use tree::Node;
pub use whydiff_formats::{Error, Kind};
