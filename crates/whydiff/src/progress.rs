//! Showing how far a long comparison has come.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::BorrowedFd;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use whydiff_compare::Progress;

const QUIET_FOR: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);

/// Who is told of the progress.
pub struct Watchers {
    pub has_bar: bool,
    /// Takes a line of JSON for each step.
    pub status: Option<File>,
}

/// A descriptor that the caller left open for us.
pub fn descriptor(number: u16) -> io::Result<File> {
    // SAFETY: it is borrowed only to be duplicated, which fails with an error if it is not open.
    Ok(unsafe { BorrowedFd::borrow_raw(number.into()) }.try_clone_to_owned()?.into())
}

/// Runs `work`, and tells `watchers` of `progress` meanwhile.
pub fn while_showing<T>(progress: &Progress, watchers: Watchers, work: impl FnOnce() -> T) -> T {
    if !watchers.has_bar && watchers.status.is_none() {
        return work();
    }
    let (running, finished) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            let style = ProgressStyle::with_template("{spinner} {wide_bar} {bytes} of {total_bytes} found, {elapsed}");
            let bar = ProgressBar::new(0).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
            let tell = |message: &str, done: u64, found: u64| {
                let line = format!("{{\"msg\": \"{message}\", \"total\": {found}, \"current\": {done}}}\n");
                // A watcher that has gone is no reason to stop.
                watchers.status.iter().for_each(|mut status| _ = status.write_all(line.as_bytes()));
            };
            let start = Instant::now();
            while finished.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                let (done, found) = (progress.done.load(Relaxed), progress.found.load(Relaxed).max(1));
                tell("comparing", done, found);
                if watchers.has_bar && start.elapsed() > QUIET_FOR {
                    bar.set_length(found);
                    bar.set_position(done);
                    bar.tick();
                }
            }
            bar.finish_and_clear();
            let found = progress.found.load(Relaxed).max(1);
            tell("done", found, found);
        });
        let _running = running;
        work()
    })
}
