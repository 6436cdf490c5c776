//! The reports of whydiff. Each is a view of one [`whydiff_compare::Comparison`].

pub mod json;
mod overview;
pub mod show;
pub mod text;
