//! Keeping `callSites` and `calledGlobals` true. They point at calls by their offset in their block.

use crate::model::Function;
use crate::target::Traits;
use crate::yaml::{self, Node};

/// The position of each call's block, and its own within that, in order.
pub fn positions(function: &Function) -> Vec<(usize, usize)> {
    let mut calls = Vec::new();
    for (position, block) in function.blocks.iter().enumerate() {
        let code = block.instructions.iter().enumerate();
        calls.extend(code.filter(|(_, each)| each.is(Traits::CALL)).map(|(offset, _)| (position, offset)));
    }
    calls
}

/// Points each entry at where its call is now. No pass adds, drops or reorders calls.
pub fn follow(function: &mut Function, before: &[(usize, usize)]) {
    let after = positions(function);
    let tables = function.fields.iter_mut().filter(|field| matches!(field.key, "callSites" | "calledGlobals"));
    for table in tables.filter(|table| !table.value.is_empty()) {
        let Node::List(sites) = table.edit() else { continue };
        for site in sites {
            let number = |key| site.value.get(key)?.text().parse::<usize>().ok();
            let moved =
                number("bb").zip(number("offset")).and_then(|call| after.get(before.binary_search(&call).ok()?));
            if let (Some((block, offset)), Node::Map(fields)) = (moved, site.edit()) {
                yaml::set(fields, "bb", Node::scalar(block));
                yaml::set(fields, "offset", Node::scalar(offset));
            }
        }
    }
}
