//! What holds on entry to a block, and what is left of it at a join.

use super::program::Program;
use super::{Bits, Formula, Place, WHOLE};

/// A cell of a formula's result.
pub type Cell = (Formula, u8);

/// With the places that hold the formula's inputs.
pub type Recipe = (Cell, Vec<(Place, Bits)>);

/// What is known of one place of the old function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fact {
    /// It holds nothing, so any value will do.
    Undefined,
    Held {
        /// The places of the new function that hold it, in order, each with how many bits are right.
        holders: Vec<(Place, Bits)>,
        recipe: Option<Recipe>,
    },
}

/// What holds on entry to a block.
#[derive(Clone)]
pub struct State {
    /// One for each of the block's live places.
    pub facts: Vec<Fact>,
    /// Places of the new function that hold a constant, which the old one may compute only later.
    pub constants: Vec<(Place, Place)>,
}

impl State {
    pub fn on_entry(program: &Program) -> Self {
        let fact = |&place: &Place| match place {
            Place::Unit(_) => Fact::Held { holders: vec![(place, WHOLE)], recipe: None },
            _ => Fact::Undefined,
        };
        Self { facts: program.live[0].iter().map(fact).collect(), constants: Vec::new() }
    }

    fn meet(&mut self, other: Self) -> bool {
        let constants = self.constants.len();
        self.constants.retain(|constant| other.constants.binary_search(constant).is_ok());
        let mut is_changed = self.constants.len() < constants;
        for (fact, other) in self.facts.iter_mut().zip(other.facts) {
            let met = match (&*fact, other) {
                (_, Fact::Undefined) => continue,
                (Fact::Undefined, other) => other,
                (Fact::Held { holders, recipe }, Fact::Held { holders: others, recipe: other_recipe }) => {
                    let in_both = |&(place, bits): &(Place, Bits)| {
                        others.iter().find(|other| other.0 == place).map(|other| (place, bits.min(other.1)))
                    };
                    let recipe = other_recipe.filter(|other| recipe.as_ref() == Some(other));
                    Fact::Held { holders: holders.iter().filter_map(in_both).collect(), recipe }
                }
            };
            is_changed |= *fact != met;
            *fact = met;
        }
        is_changed
    }
}

/// For a thread that runs, and for one that the exec mask leaves out, if either can get there.
pub struct Entry {
    pub present: Option<State>,
    pub absent: Option<State>,
}

impl Entry {
    pub fn present(state: State) -> Self {
        Self { present: Some(state), absent: None }
    }

    pub fn meet(&mut self, other: Self) -> bool {
        let meet = |known: &mut Option<State>, other| match (known, other) {
            (_, None) => false,
            (Some(known), Some(other)) => known.meet(other),
            (unknown, Some(other)) => unknown.replace(other).is_none(),
        };
        meet(&mut self.present, other.present) | meet(&mut self.absent, other.absent)
    }
}
