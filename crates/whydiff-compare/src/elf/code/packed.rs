//! A function's instructions in an eighth of the memory, for the time between aligning it and checking it.

use whydiff_disasm::{Form, Instruction};

pub(super) struct PackedInstructions {
    steps: Box<[Step]>,
    /// What [`Form::Branch`] holds, for each branch.
    branches: Box<[u32]>,
}

/// The bytes of an instruction, or bytes between two.
#[derive(Clone, Copy)]
enum Step {
    Plain(u8),
    Padding(u8),
    Branch(u8),
    Undecoded(u8),
    Gap(u8),
}

impl PackedInstructions {
    pub(super) fn new(instructions: &[Instruction]) -> Self {
        let (mut steps, mut branches, mut end) = (Vec::with_capacity(instructions.len()), Vec::new(), 0);
        for &Instruction { offset, length, form } in instructions {
            while end < offset {
                let gap = u8::try_from(offset - end).unwrap_or(u8::MAX);
                steps.push(Step::Gap(gap));
                end += u32::from(gap);
            }
            steps.push(match form {
                Form::Plain => Step::Plain(length),
                Form::Padding => Step::Padding(length),
                Form::Undecoded => Step::Undecoded(length),
                Form::Branch(branch) => {
                    branches.push(branch);
                    Step::Branch(length)
                }
            });
            end += u32::from(length);
        }
        Self { steps: steps.into(), branches: branches.into() }
    }

    pub(super) fn unpack(&self) -> Vec<Instruction> {
        let (mut instructions, mut offset, mut branches) = (Vec::with_capacity(self.steps.len()), 0, 0);
        for &step in &self.steps {
            let (length, form) = match step {
                Step::Plain(length) => (length, Some(Form::Plain)),
                Step::Padding(length) => (length, Some(Form::Padding)),
                Step::Undecoded(length) => (length, Some(Form::Undecoded)),
                Step::Gap(length) => (length, None),
                Step::Branch(length) => {
                    branches += 1;
                    (length, Some(Form::Branch(self.branches[branches - 1])))
                }
            };
            instructions.extend(form.map(|form| Instruction { offset, length, form }));
            offset += u32::from(length);
        }
        instructions
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_lost() {
        let (mut random, mut end) = (fastrand::Rng::with_seed(1), 0);
        let instruction = |_| {
            let (offset, length) = (end + [0, 0, 3, 255, 700][random.usize(..5)], random.u8(1..));
            end = offset + u32::from(length);
            let forms = [Form::Plain, Form::Padding, Form::Undecoded, Form::Branch(random.u32(..))];
            Instruction { offset, length, form: forms[random.usize(..4)] }
        };
        let instructions: Vec<_> = (0..500).map(instruction).collect();
        assert_eq!(PackedInstructions::new(&instructions).unpack(), instructions);
    }
}
