//! What signals do to a run.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{io, ptr, thread};

use libc::{SIGABRT, SIGBUS, SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

/// Once this is set, an interrupt only raises it.
static STOP: OnceLock<AtomicBool> = OnceLock::new();

/// Makes trouble of the signals that come in place of an error.
pub fn catch_faults() {
    extern "C" fn lost_mapping(_: c_int) {
        const MESSAGE: &str = "whydiff: an input was cut short while it was being read, or its disk failed, or TMPDIR \
                               is full; run it again once the inputs stay as they are\n";
        static IS_TOLD: AtomicBool = AtomicBool::new(false);
        // SAFETY: a handler may make these three calls, and the message is as long as stated.
        unsafe {
            while IS_TOLD.swap(true, Relaxed) {
                libc::pause();
            }
            libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
            libc::_exit(crate::TROUBLE.into());
        }
    }
    // Rust has said by then that the memory ran out.
    extern "C" fn aborted(_: c_int) {
        // SAFETY: a handler may make this call.
        unsafe { libc::_exit(crate::TROUBLE.into()) }
    }
    // The write then fails. Ignoring the signal would do as much, but the programs that we start would inherit that.
    extern "C" fn file_too_large(_: c_int) {}

    for (signal, handler) in [SIGBUS, SIGABRT, SIGXFSZ].into_iter().zip([lost_mapping, aborted, file_too_large]) {
        // SAFETY: each handler is safe to run at any point of any thread.
        unsafe { libc::signal(signal, handler as libc::sighandler_t) };
    }
}

/// From now on, an interrupt removes the temporary folders before it ends the process.
pub fn watch_interrupts() -> io::Result<()> {
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    if IS_WATCHING.swap(true, Relaxed) {
        return Ok(());
    }
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP].into_iter().filter(|&signal| !is_ignored(signal)))?;
    let watch = move || {
        for signal in &mut signals {
            match STOP.get() {
                Some(stop) => stop.store(true, Relaxed),
                None => crate::temporary::remove_all(|| _ = emulate_default_handler(signal)),
            }
        }
    };
    thread::Builder::new().spawn(watch).map(drop)
}

/// For a command that ends by itself: from now on an interrupt sets this flag, and does nothing else.
pub fn stop_flag() -> io::Result<&'static AtomicBool> {
    let stop = STOP.get_or_init(AtomicBool::default);
    watch_interrupts().map(|()| stop)
}

/// As SIGHUP is under `nohup`.
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
