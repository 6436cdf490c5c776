//! How much one run may unpack, and how much it may make of that.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::Bytes;

use crate::text::Text;
use crate::{Container, Content, Error, Packed};

const USUAL_BYTES: u64 = 16 << 30;
const BYTES_PER_INPUT_BYTE: u64 = 1000;
const USUAL_MEMBERS: u64 = 1 << 18;
const MEMBERS_PER_INPUT_BYTE: u64 = 2;
const USUAL_LINES: u64 = 1 << 24;
const LINES_PER_INPUT_BYTE: u64 = 16;
/// This many bytes take as much memory to compare as one more line does.
const LINE_COST: u64 = 32;

/// How much one run may unpack in all. By default 16 GiB, and 1,000 bytes more for each byte read from disk.
///
/// It also limits the members of all containers and the lines of one text, which take far more memory than their bytes.
#[derive(Debug, Default)]
pub struct Budget {
    fixed: Option<u64>,
    read: AtomicU64,
    unpacked: AtomicU64,
    members: AtomicU64,
}

/// Adds `amount`, and gives the sum.
fn add(count: &AtomicU64, amount: u64) -> u64 {
    count.update(Relaxed, Relaxed, |count| count.saturating_add(amount)).saturating_add(amount)
}

impl Budget {
    /// Exactly `limit` bytes.
    pub fn fixed(limit: u64) -> Self {
        Self { fixed: Some(limit), ..Self::default() }
    }

    /// Counts `size` bytes of input, which raise the limits.
    pub fn grant_for_input(&self, size: u64) {
        add(&self.read, size);
    }

    /// A limit rises with the input, and in step with a size that is fixed above the usual one.
    fn limit(&self, usual: u64, per_input_byte: u64) -> u64 {
        let base = usual.max(self.fixed.unwrap_or(0) / (USUAL_BYTES / usual));
        base.saturating_add(self.read.load(Relaxed).saturating_mul(per_input_byte))
    }

    /// Counts `size` unpacked bytes, and fails past the limit.
    pub fn spend(&self, size: u64) -> Result<(), Error> {
        add(&self.unpacked, size);
        self.has_room(0)
    }

    /// Gives back bytes that were spent in advance and never unpacked.
    pub(crate) fn refund(&self, size: u64) {
        self.unpacked.fetch_sub(size, Relaxed);
    }

    /// Fails at once where unpacking `size` bytes would fail in the end.
    pub(crate) fn has_room(&self, size: u64) -> Result<(), Error> {
        let limit = self.fixed.unwrap_or_else(|| self.limit(USUAL_BYTES, BYTES_PER_INPUT_BYTE));
        if self.unpacked.load(Relaxed).saturating_add(size) > limit { Err(Error::TooLarge(limit)) } else { Ok(()) }
    }

    /// Fails if `size` bytes in `lines` lines are too much to hold in memory.
    pub(crate) fn can_hold(&self, size: u64, lines: u64) -> Result<(), Error> {
        let limit = self.limit(USUAL_LINES, LINES_PER_INPUT_BYTE);
        if lines.saturating_add(size / LINE_COST) > limit { Err(Error::TooLong(limit)) } else { Ok(()) }
    }

    /// [`Self::can_hold`], if `bytes` are text. Each value of JSON and each tag of XML is a line in its view.
    pub(crate) fn can_hold_text(&self, bytes: &[u8]) -> Result<(), Error> {
        let size = bytes.len() as u64;
        if self.can_hold(size, size).is_ok() || Text::new(&bytes[..4096]).is_none() {
            return Ok(());
        }
        self.can_hold(size, 0)?;
        let count = |chunk: &[u8]| chunk.iter().map(|byte| u8::from(matches!(byte, b'\n' | b',' | b'<'))).sum::<u8>();
        self.can_hold(size, bytes.chunks(128).map(count).map(u64::from).sum())
    }

    /// Counts what a reader has made of `bytes`.
    pub(crate) fn admit(&self, container: &Container, bytes: &Bytes) -> Result<(), Error> {
        let mut lent = 0;
        for member in &container.members {
            match &member.content {
                Content::Bytes(own) if own == bytes => return Err(Error::Rejected("it contains itself".into())),
                Content::Bytes(own) | Content::Packed(Packed { stored: own, .. })
                    if bytes.as_ptr_range().contains(&own.as_ptr()) =>
                {
                    lent += own.len() as u64;
                }
                _ => {}
            }
        }
        // Members that share their bytes multiply the work as unpacking does.
        if let Some(shared @ 1..) = lent.checked_sub(bytes.len() as u64) {
            self.spend(shared)?;
        }
        container.views.iter().try_for_each(|view| self.can_hold_text(&view.text))?;
        let limit = self.limit(USUAL_MEMBERS, MEMBERS_PER_INPUT_BYTE);
        match container.members.len() as u64 {
            count @ 1.. if add(&self.members, count) > limit => Err(Error::TooMany(limit)),
            _ => Ok(()),
        }
    }
}
