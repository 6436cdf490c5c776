//! A progress bar for long comparisons, on a terminal only.

use std::io::{IsTerminal, stderr};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use whydiff_compare::Progress;

const QUIET_FOR: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);

/// Runs `work`, and draws `progress` if it takes a while.
pub fn while_showing<T>(progress: &Progress, work: impl FnOnce() -> T) -> T {
    if !stderr().is_terminal() {
        return work();
    }
    let (running, finished) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            let still_running = |wait| finished.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
            if !still_running(QUIET_FOR) {
                return;
            }
            let style = ProgressStyle::with_template("{spinner} {wide_bar} {bytes} of {total_bytes} found, {elapsed}");
            let bar = ProgressBar::new(0).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
            while still_running(TICK) {
                bar.set_length(progress.found.load(Relaxed));
                bar.set_position(progress.done.load(Relaxed));
                bar.tick();
            }
            bar.finish_and_clear();
        });
        let _running = running;
        work()
    })
}
