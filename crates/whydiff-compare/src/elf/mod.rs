//! Comparing ELF files.

use bytes::Bytes;
use whydiff_formats::Error;
use whydiff_formats::elf::Elf;

use crate::engine::Context;
use crate::{Node, Pair};

pub(crate) fn compare(_: Context<'_>, _: Pair<&Elf<'_>>, _: Pair<&Bytes>) -> Result<Node, Error> {
    Ok(Node::default())
}
