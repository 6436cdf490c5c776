//! Saying what a read found in place of its value, and where that value was lost.

use super::program::Program;
use super::run::{Mismatch, Run};
use super::state::{Fact, State};
use super::{Hazards, Place};
use crate::ids::{BlockId, PhysReg};
use crate::model::{Function, Reg};
use crate::validate::Stop;

fn describe(function: &Function, place: Place) -> String {
    let registers = &function.target().registers;
    match place {
        Place::Unit(unit) => {
            let holds_it = |&register: &PhysReg| registers.units(register).any(|own| own == unit);
            let names = (1..registers.names.count())
                .map(PhysReg::from)
                .filter(holds_it)
                .map(|each| function.register_name(each));
            format!("${}", names.min_by_key(|name| name.len()).unwrap_or_default())
        }
        Place::Virtual(register, _) => function.reg_text(Reg::Virtual(register)).into(),
        Place::Slot(slot, _) => function.slots[slot].to_string(),
        Place::Lane(register, lane, _) => format!("lane {lane} of ${}", function.register_name(register)),
        Place::Constant(..) => "a constant".to_owned(),
        Place::Nowhere => "nothing".to_owned(),
    }
}

fn replay<'p, 'f, 'a>(program: &'p Program<'f, 'a>, block: BlockId, state: &State, events: usize) -> Run<'p, 'f, 'a> {
    let mut run = Run::start(program, Hazards::Instructions, block, state);
    program.events[block].iter().take(events).for_each(|event| _ = run.apply(event));
    run
}

pub fn explain<'a>(program: &Program<'_, 'a>, states: &[Option<State>], mismatch: Mismatch<'a>) -> Stop<'a> {
    let Mismatch { block, event, at, read } = mismatch;
    if let Some(novelty) = program.novelty {
        return Stop::Undecided(format!("the old function has no load like `{novelty}`"));
    }
    let (Some(state), Some(([old, new], operands))) = (&states[block], read) else {
        let (expected, found) = ("an address that the old function loads from".into(), "another one".into());
        return Stop::Refuted { at, expected, found, lost_at: None };
    };
    let mut run = replay(program, block, state, event);
    let (wanted, register) = (program.old.reg_text(operands[0].reg), program.new.reg_text(operands[1].reg));
    let part = operands[0].sub.map(|index| format!(".{}", program.old.index_name(index))).unwrap_or_default();

    let content = run.content(new);
    let mut others: Vec<Place> = run.old.keys().copied().filter(|&place| place != old).collect();
    others.sort_unstable_by(|left, right| right.cmp(left));
    let other = others.into_iter().find(|&place| {
        matches!(place, Place::Virtual(..) | Place::Unit(_)) && run.values_equal_to(place).contains(&content.value)
    });
    let equals = run.values_equal_to(old);
    let mut found = match (other, content.writer) {
        _ if new == Place::Nowhere => "a result that is written early".to_owned(),
        _ if equals.contains(&content.value) => "only some of its bits".to_owned(),
        (Some(other), _) => format!("the value of {}", describe(program.old, other)),
        (None, Some(writer)) => format!("what `{writer}` left there"),
        (None, None) => "another value, on some path to this block".to_owned(),
    };
    let elsewhere = run
        .new
        .iter()
        .filter(|(place, held)| **place != new && equals.contains(&held.value))
        .map(|(place, _)| *place)
        .min();
    found.extend(elsewhere.map(|place| format!("; {wanted} is in {}", describe(program.new, place))));
    let lost_at = trace(program, states, mismatch, [old, new]).filter(|lost| lost.as_ptr() != at.as_ptr());
    Stop::Refuted { at, expected: format!("the value of {wanted}{part} in {register}"), found, lost_at }
}

/// Walks back, through copies and predecessors, to where the new place stopped agreeing with the old.
fn trace<'a>(
    program: &Program<'_, 'a>,
    states: &[Option<State>],
    mismatch: Mismatch,
    [old, mut new]: [Place; 2],
) -> Option<&'a str> {
    let predecessors = program.old.predecessors();
    let (mut block, mut end) = (mismatch.block, mismatch.event);
    let mut seen = vec![false; states.len()];
    loop {
        seen[block] = true;
        let state = states[block].as_ref()?;
        let mut run = replay(program, block, state, end);
        let equals = run.values_equal_to(old);
        let content = run.content(new);
        let is_held = run.new.values().any(|held| equals.contains(&held.value));
        if let Some(&overwriter) = equals.iter().find_map(|value| run.overwritten.get(value)).filter(|_| !is_held) {
            return Some(overwriter);
        }
        // If a copy or a reload brought the wrong value, the fault lies with its source.
        let mut on_entry = replay(program, block, state, 0);
        let source = on_entry.new.iter().find(|(_, held)| held.value == content.value).map(|(place, _)| *place);
        let is_inherited = program.live[block].binary_search(&old).is_ok() && on_entry.values_equal_to(old) == equals;
        match content.writer {
            _ if !is_inherited => return content.writer,
            Some(writer) if is_held || matches!(source, Some(Place::Constant(..))) => return Some(writer),
            Some(_) => new = source.unwrap_or(new),
            None => {}
        }
        let lacks = |predecessor: &&BlockId| {
            let exits = states[**predecessor]
                .as_ref()
                .and_then(|state| replay(program, **predecessor, state, 0).finish(0..0).ok());
            let exit = exits.into_iter().flatten().find(|(successor, _)| *successor == block);
            let fact = exit
                .zip(program.live[block].binary_search(&old).ok())
                .map(|((_, state), index)| state.facts[index].clone());
            matches!(fact, Some(Fact::Held { holders, .. }) if holders.iter().all(|(holder, _)| *holder != new))
        };
        match predecessors[block].iter().filter(|&&predecessor| !seen[predecessor]).find(lacks) {
            Some(&predecessor) => (block, end) = (predecessor, usize::MAX),
            None => return content.writer.or(Some(program.new.blocks[block].source)),
        }
    }
}
