//! What counts as a fault beyond libFuzzer's crashes and timeouts: any panic, caught or not, and a huge allocation.

use std::alloc::{GlobalAlloc, Layout, System};
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex};

/// Names a folder for one input and one message for each place that panics. The run then goes on, so that a shallow
/// fault does not hide the others. Without it, the first panic ends the run.
const COLLECT_IN: &str = "WHYDIFF_FUZZ_PANICS";
/// A kernel may declare just under this much memory. Nothing else may ask for nearly as much.
const LARGEST_ALLOCATION: usize = 2 << 30;

static INPUT: Mutex<Vec<u8>> = Mutex::new(Vec::new());

static IS_COLLECTING: LazyLock<bool> = LazyLock::new(|| {
    // All work stays on the fuzzer's thread, where coverage is repeatable.
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().expect("it is the first pool");
    catch_stack_overflows();
    let Some(folder) = std::env::var_os(COLLECT_IN).map(PathBuf::from) else { return false };
    panic::set_hook(Box::new(move |fault| {
        let place = fault.location().map(|place| format!("{}-{}", place.file(), place.line())).unwrap_or_default();
        let path = folder.join(format!("panic-{}", place.replace('/', "-")));
        if !path.exists() {
            let trace = std::backtrace::Backtrace::force_capture();
            _ = std::fs::write(path.with_added_extension("txt"), format!("{fault}\n{trace}"));
            _ = INPUT.lock().map(|input| std::fs::write(path, &*input));
        }
    }));
    true
});

/// Gives libFuzzer's handler a stack of its own, without which it cannot save the input that used up the first.
fn catch_stack_overflows() {
    let room = vec![0_u8; 1 << 20].leak();
    let stack = libc::stack_t { ss_sp: room.as_mut_ptr().cast(), ss_flags: 0, ss_size: room.len() };
    // SAFETY: the stack is never freed, zeros are a valid `sigaction`, and the handler stays the one that it was.
    unsafe {
        let mut action = std::mem::zeroed();
        libc::sigaltstack(&stack, std::ptr::null_mut());
        libc::sigaction(libc::SIGSEGV, std::ptr::null(), &mut action);
        action.sa_flags |= libc::SA_ONSTACK;
        libc::sigaction(libc::SIGSEGV, &action, std::ptr::null_mut());
    }
}

pub fn watch(input: &[u8], check: impl FnOnce()) {
    if !*IS_COLLECTING {
        return check();
    }
    _ = INPUT.lock().map(|mut kept| input.clone_into(&mut kept));
    _ = panic::catch_unwind(AssertUnwindSafe(check));
}

/// The system's allocator, which refuses what is huge. Without a sanitizer, libFuzzer sees only memory that is used.
pub struct Thrifty;

fn unless_huge(size: usize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
    if size > LARGEST_ALLOCATION { std::ptr::null_mut() } else { allocate() }
}

// SAFETY: each call goes to `System` unchanged, or fails as any allocation may.
unsafe impl GlobalAlloc for Thrifty {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the same.
        unless_huge(layout.size(), || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the same.
        unless_huge(layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promises are the same.
        unless_huge(size, || unsafe { System.realloc(pointer, layout, size) })
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}
