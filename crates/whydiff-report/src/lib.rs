//! The reports of whydiff. Each is a view of one [`whydiff_compare::Comparison`].

pub mod html;
pub mod json;
mod limits;
pub mod markup;
mod overview;
pub mod show;
pub mod sides;
pub mod stored;
pub mod summary;
pub mod text;

pub use limits::{Limits, cut_diffs};
