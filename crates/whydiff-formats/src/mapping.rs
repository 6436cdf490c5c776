//! Files mapped into memory, and keeping few of their pages resident.
//!
//! The system drops mapped pages only when it runs short, and until then counts them against the process. Build
//! farms end jobs by that count, so while much is mapped, a thread gives the pages back. A later read finds them
//! again in the system's cache.

use std::fs::File;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use bytes::Bytes;
use memmap2::{Mmap, UncheckedAdvice};

const MOST_RESIDENT_KB: usize = 192 << 10;
/// Work that itself needs more than this jumps about in its files, and would fetch the same pages again and again.
const HEAVY_WORK_KB: usize = 768 << 10;
const INTERVAL: Duration = Duration::from_millis(2);

struct Mappings {
    all: Vec<Weak<Mmap>>,
    is_watched: bool,
}

static MAPPINGS: Mutex<Mappings> = Mutex::new(Mappings { all: Vec::new(), is_watched: false });

struct Shared(Arc<Mmap>);

impl AsRef<[u8]> for Shared {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

pub(crate) fn map(file: &File) -> io::Result<Bytes> {
    // SAFETY: the mapping is read-only and we never write the file while it lives. That nobody else does is the
    // condition that docs/limits.md states; every read of it is bounds-checked whatever the bytes are.
    let mapping = Arc::new(unsafe { Mmap::map(file) }?);
    let mut mappings = lock();
    mappings.all.push(Arc::downgrade(&mapping));
    if !mappings.is_watched && mappings.large().is_some() {
        mappings.is_watched = std::thread::Builder::new().spawn(watch).is_ok();
    }
    Ok(Bytes::from_owner(Shared(mapping)))
}

fn lock() -> MutexGuard<'static, Mappings> {
    MAPPINGS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Mappings {
    /// Those in use, if together they are large enough to matter.
    fn large(&mut self) -> Option<Vec<Arc<Mmap>>> {
        self.all.retain(|mapping| mapping.strong_count() > 0);
        let live: Vec<_> = self.all.iter().filter_map(Weak::upgrade).collect();
        (live.iter().map(|mapping| mapping.len() >> 10).sum::<usize>() > 2 * MOST_RESIDENT_KB).then_some(live)
    }
}

fn watch() {
    loop {
        relieve();
        std::thread::sleep(INTERVAL);
        let mut mappings = lock();
        if mappings.large().is_none() {
            return mappings.is_watched = false;
        }
    }
}

/// Gives the pages back if too many are resident. A reader that leaps through a file outruns the thread, and calls this.
pub(crate) fn relieve() {
    let live = lock().large();
    for mapping in live.filter(|_| holds_too_much() == Some(true)).into_iter().flatten() {
        // SAFETY: the pages are a file's and were never written, so they read the same afterwards.
        _ = unsafe { mapping.unchecked_advise(UncheckedAdvice::DontNeed) };
    }
}

fn holds_too_much() -> Option<bool> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kilobytes = |name: &str| status.split_once(name)?.1.split_whitespace().next()?.parse::<usize>().ok();
    let (all, own) = (kilobytes("VmRSS:")?, kilobytes("RssAnon:")?);
    Some(all.saturating_sub(own) > MOST_RESIDENT_KB && own < HEAVY_WORK_KB)
}
