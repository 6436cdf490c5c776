//! Renders many pieces at once and writes them in order.

use std::io;
use std::sync::mpsc;

/// How many rendered pieces a thread may be ahead by.
const LEAD: usize = 4;

/// Renders each of `jobs` and passes the texts to `write`, in order. Each thread makes one renderer and keeps it, with
/// its caches, throughout. Memory stays bounded however slowly `write` goes.
pub(super) fn render_in_order<Job: Sync, Renderer: FnMut(&Job) -> String>(
    jobs: &[Job],
    renderer: impl Fn() -> Renderer + Sync,
    mut write: impl FnMut(&Job, &str) -> io::Result<()>,
) -> io::Result<()> {
    let threads = if jobs.len() <= LEAD { 1 } else { rayon::current_num_threads().min(jobs.len()) };
    if threads == 1 {
        let mut render = renderer();
        return jobs.iter().try_for_each(|job| write(job, &render(job)));
    }
    std::thread::scope(|scope| {
        let start = |first: usize| {
            let ((sender, receiver), renderer) = (mpsc::sync_channel(LEAD), &renderer);
            // Sending fails once writing has, which ends the thread.
            scope.spawn(move || {
                jobs.iter().skip(first).step_by(threads).map(renderer()).try_for_each(|text| sender.send(text))
            });
            receiver
        };
        let receivers: Vec<_> = (0..threads).map(start).collect();
        let mut turns = jobs.iter().zip(receivers.iter().cycle());
        turns.try_for_each(|(job, receiver)| write(job, &receiver.recv().map_err(io::Error::other)?))
    })
}
