//! Running the work-groups of a grid, side by side, and the work-items of each in turn from barrier to barrier.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::Grid;
use super::fault::{Problem, Stopped};
use super::machine::{Group, Item, Stop};
use super::memory::Regions;
use super::program::Program;

/// About how many work-items a thread takes on at a time.
const ITEMS_PER_TURN: u64 = 1024;

/// The place of the `index`th of `sizes`, with the first dimension changing fastest.
fn coordinates(index: u64, sizes: [u64; 3]) -> [u64; 3] {
    if index < sizes[0] {
        [index, 0, 0]
    } else {
        [index % sizes[0], index / sizes[0] % sizes[1], index / sizes[0] / sizes[1]]
    }
}

/// Of several faults, the one in the first work-group is returned, however the groups were scheduled.
pub fn run(program: &Program, regions: &Regions, grid: &Grid, most_steps: u64) -> Result<(), Stopped> {
    let (counts, turn) = (grid.groups(), ITEMS_PER_TURN.div_ceil(grid.local.iter().product()));
    let threads = if program.depends_on_order { 1 } else { rayon::current_num_threads() };
    let total: u64 = counts.iter().product();
    let turn = turn.min(total.div_ceil(8 * threads as u64));
    let (next, end) = (AtomicU64::new(0), AtomicU64::new(total));
    let work = |_| {
        let local = vec![0; regions.local_size];
        let mut group = Group { program, regions, grid, id: [0; 3], size: [0; 3], local, steps_left: 0 };
        let mut items = Vec::new();
        let turns = std::iter::repeat_with(|| next.fetch_add(turn, Relaxed)).flat_map(|first| first..first + turn);
        turns.take_while(|&index| index < end.load(Relaxed)).find_map(|index| {
            group.id = coordinates(index, counts);
            group.size = [0, 1, 2].map(|at| grid.local[at].min(grid.global[at] - group.id[at] * grid.local[at]));
            group.steps_left = most_steps;
            group.local.fill(0);
            let stopped = run_group(&mut group, &mut items).err()?;
            end.fetch_min(index, Relaxed);
            Some((index, stopped))
        })
    };
    let first = (0..threads).into_par_iter().with_max_len(1).filter_map(work).min_by_key(|(index, _)| *index);
    first.map_or(Ok(()), |(_, stopped)| Err(stopped))
}

fn run_group(group: &mut Group, items: &mut Vec<Item>) -> Result<(), Stopped> {
    let (count, program) = (group.size.iter().product::<u64>(), group.program);
    let step =
        |item: &mut Item, group: &mut Group| item.run(group).map_err(|problem| Stopped::new(problem, item, group));
    let needed = if program.has_barrier { count as usize } else { 1 };
    items.resize_with(items.len().max(needed), || Item::new(program));
    let items = &mut items[..needed];
    if !program.has_barrier {
        return (0..count).try_for_each(|index| {
            items[0].start(coordinates(index, group.size));
            step(&mut items[0], group).map(drop)
        });
    }
    items.iter_mut().zip(0..).for_each(|(item, index)| item.start(coordinates(index, group.size)));
    loop {
        let (first, others) = items.split_at_mut(1);
        let (expected, first) = (step(&mut first[0], group)?, &first[0]);
        for item in others {
            let stop = step(item, group)?;
            let is_beside = || {
                item.next == first.next
                    && item.frames.iter().map(|f| f.resume).eq(first.frames.iter().map(|f| f.resume))
            };
            if stop != expected || stop == Stop::AtBarrier && !is_beside() {
                let (waiting, other) = if expected == Stop::AtBarrier { (first, &*item) } else { (&*item, first) };
                let problem = Problem::Barrier { other: other.local_id, has_finished: stop != expected };
                return Err(Stopped::new(problem, waiting, group));
            }
        }
        if expected == Stop::Finished {
            return Ok(());
        }
    }
}
