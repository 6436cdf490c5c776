//! Pairing the values and blocks of two bodies by what they are, whatever they are called.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::align::{key, one_to_one, pair_up};
use super::listing::{Listing, Row, View};
use crate::model::{BlockId, GlobalId, LocalId, Opcode, Scope, Value};
use crate::print::{Labels, Put, Table};

pub struct Correspondence {
    pub rows: Vec<[Row; 2]>,
    /// Values and blocks.
    pub values: Vec<[Value; 2]>,
    /// Whether the bodies are the same but for names and the order of their blocks.
    pub is_exact: bool,
}

pub fn correspond(views: [View; 2], ids: [GlobalId; 2], row_counts: [usize; 2]) -> Correspondence {
    let scopes = views.map(|view| view.scope);
    let arguments = 0..scopes[0].body.argument_count.min(scopes[1].body.argument_count);
    let mut values: Vec<_> = arguments.map(|index| [Value::Local(LocalId::new(index)); 2]).collect();
    if row_counts[0] == row_counts[1] {
        let [left, right] = [0, 1].map(|side| in_flow_order(views[side], ids[side]));
        if left.text == right.text {
            let rows: Vec<_> = left.rows.into_iter().zip(right.rows).map(<[Row; 2]>::from).collect();
            values.extend(rows.iter().filter_map(|rows| definitions(scopes, *rows)));
            return Correspondence { rows, values, is_exact: true };
        }
    }
    let [left, right] = [0, 1].map(|side| Keys::new(views[side], ids[side]));
    let [first, second] = [&left, &right].map(|keys| [&keys.deep, &keys.shapes, &keys.kinds, &keys.results]);
    let pairs = pair_up(&[0, 1, 2, 3].map(|level| [&first[level][..], second[level]]));
    let rows: Vec<_> = pairs.iter().map(|&[a, b]| [left.rows[a], right.rows[b]]).collect();

    // Labels all look alike, and so do most allocas, so their uses have a say in which is which.
    let mut votes: HashMap<[Value; 2], (u32, bool)> = HashMap::default();
    for (&[a, b], &rows) in pairs.iter().zip(&rows) {
        if let Some(defined) = definitions(scopes, rows) {
            let (count, is_aligned) = votes.entry(defined).or_default();
            (*count, *is_aligned) = (*count + 1, true);
        }
        let instructions = rows[0].instruction(scopes[0]).zip(rows[1].instruction(scopes[1]));
        let Some((first, second)) = instructions.filter(|_| left.shapes[a] == right.shapes[b]) else { continue };
        for (x, y) in scopes[0].all_operands(first).zip(scopes[1].all_operands(second)) {
            if left.interchangeable.get(&x).is_some_and(|shape| right.interchangeable.get(&y) == Some(shape)) {
                votes.entry([x, y]).or_default().0 += 1;
            }
        }
    }
    let mut votes: Vec<_> = votes.into_iter().collect();
    votes.sort_unstable_by_key(|&(pair, weight)| (Reverse(weight), pair.map(position)));
    values.extend(one_to_one(votes.into_iter().map(|(pair, _)| pair)));
    Correspondence { rows, values, is_exact: false }
}

fn position(value: Value) -> (bool, usize) {
    match value {
        Value::Local(id) => (false, id.index()),
        _ => (true, value.block().map_or(0, BlockId::index)),
    }
}

fn definition(scope: Scope, row: Row) -> Option<Value> {
    match row {
        Row::Label(block) => Some(Value::Block(block)),
        _ => row.instruction(scope)?.result.map(Value::Local),
    }
}

fn definitions(scopes: [Scope; 2], rows: [Row; 2]) -> Option<[Value; 2]> {
    Some([definition(scopes[0], rows[0])?, definition(scopes[1], rows[1])?])
}

/// A listing with the blocks in the order in which branches reach them, and everything numbered in that order.
fn in_flow_order(view: View, id: GlobalId) -> Listing {
    let (scope, body) = (view.scope, view.scope.body);
    let (mut order, mut is_placed) = (Vec::new(), vec![false; body.blocks.len()]);
    let mut waiting: Vec<_> = body.block_ids().rev().collect();
    // A block's address names it by its place, so where addresses are used, the places count.
    let may_move = !body.instructions.iter().any(|i| matches!(i.opcode, Opcode::IndirectBr | Opcode::CallBr));
    while let Some(block) = waiting.pop() {
        if !std::mem::replace(&mut is_placed[block.index()], true) {
            order.push(block);
            let operands =
                body.block(block).last().filter(|_| may_move).map_or(&[][..], |last| scope.slice(last.operands));
            waiting.extend(operands.iter().filter_map(|operand| operand.block()));
        }
    }
    let mut labels = Labels { values: Table::of_length(body.locals.len()), blocks: Table::of_length(order.len()) };
    let results = order.iter().flat_map(|&block| body.block(block)).filter_map(|i| i.result.map(LocalId::index));
    for (number, index) in (0..body.argument_count).chain(results).enumerate() {
        labels.values.set(index, |text| text.put("%").number(number));
    }
    for (number, block) in order.iter().enumerate() {
        labels.blocks.set(block.index(), |text| text.put("%b").number(number));
    }
    Listing::in_order(View { labels: &labels, ..view }, id, order.into_iter())
}

/// What each row is aligned by, from the most telling to the least.
struct Keys {
    rows: Vec<Row>,
    /// The row and all that it is computed from.
    deep: Vec<u64>,
    /// The row without the names of local values.
    shapes: Vec<u64>,
    kinds: Vec<u64>,
    /// The type of the result, or else the kind.
    results: Vec<u64>,
    /// The shapes of the labels and allocas.
    interchangeable: HashMap<Value, u64>,
}

impl Keys {
    fn new(view: View, id: GlobalId) -> Self {
        let (scope, body) = (view.scope, view.scope.body);
        let labels =
            Labels { values: Table::filled(body.locals.len(), "%"), blocks: Table::filled(body.blocks.len(), "%") };
        let listing = Listing::new(View { labels: &labels, ..view }, id);
        let shapes: Vec<_> = (0..listing.rows.len()).map(|index| key(listing.row(index))).collect();
        let (mut deep, mut kinds, mut interchangeable) = (Vec::new(), Vec::new(), HashMap::default());
        let mut origins = vec![0; body.locals.len()];
        origins.iter_mut().zip(1..).take(body.argument_count).for_each(|(origin, number)| *origin = number);
        for (index, &row) in listing.rows.iter().enumerate() {
            let instruction = row.instruction(scope);
            let origin = match instruction {
                None if row == Row::Header => 0,
                None => key(shapes.get(index + 1)),
                Some(instruction) => {
                    scope.all_operands(instruction).fold(shapes[index], |all, operand| match operand {
                        Value::Local(id) => key((all, origins[id.index()])),
                        _ => all,
                    })
                }
            };
            instruction.and_then(|i| i.result).into_iter().for_each(|result| origins[result.index()] = origin);
            if instruction.is_none_or(|instruction| instruction.opcode == Opcode::Alloca) {
                interchangeable.extend(definition(scope, row).map(|value| (value, shapes[index])));
            }
            deep.push(origin);
            kinds.push(key((row == Row::Header, instruction.map(|instruction| instruction.opcode))));
        }
        let result =
            |(row, &kind): (&Row, &u64)| match row.instruction(scope).and_then(|instruction| instruction.result) {
                Some(result) => key(view.spellings.ty(body.locals[result.index()].ty)),
                None => kind,
            };
        let results = listing.rows.iter().zip(&kinds).map(result).collect();
        Self { rows: listing.rows, deep, shapes, kinds, results, interchangeable }
    }
}

impl Correspondence {
    /// The right body's labels: its partner's for what is paired, and for the rest its own, primed if that is taken.
    pub fn shared_labels(&self, [left, right]: [&Labels; 2]) -> Labels {
        let taken: HashSet<&[u8]> = left.values.iter().chain(left.blocks.iter()).collect();
        let primed = |table: &Table| {
            let mut primed = table.clone();
            for (index, label) in table.iter().enumerate().filter(|(_, label)| taken.contains(label)) {
                primed.set(index, |text| text.put(label).put("'"));
            }
            primed
        };
        let mut labels = Labels { values: primed(&right.values), blocks: primed(&right.blocks) };
        for pair in &self.values {
            match *pair {
                [Value::Local(a), Value::Local(b)] => labels.values.set(b.index(), |text| text.put(left.value(a))),
                [Value::Block(a), Value::Block(b)] => labels.blocks.set(b.index(), |text| text.put(left.block(a))),
                _ => {}
            }
        }
        labels
    }
}
