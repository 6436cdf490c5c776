//! Archives. Their headers are read here and not by a library, because every byte of them must be accounted for.

pub(crate) mod ar;
pub(crate) mod cpio;
pub(crate) mod tar;
mod tar_extensions;
mod tar_header;
mod tar_meeting;
pub(crate) mod tar_pair;
pub(crate) mod zip;
mod zip_entry;
