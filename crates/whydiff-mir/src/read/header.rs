//! Reading the fields of a function that have a typed form.

use std::mem::take;

use super::cursor::{Cursor, Result};
use super::names::Reader;
use crate::error::{Flaw, Rule};
use crate::ids::SlotId;
use crate::model::{JumpTable, Reg, SlotKind, StackObject, is_default};
use crate::yaml::{Entry, Node};

fn number<'a, T: TryFrom<i128>>(entry: &Entry<'a>) -> Result<'a, T> {
    let mut cursor = Cursor::new(entry.value.source_text());
    match cursor.number() {
        Ok(value) if cursor.at_end() => Ok(value),
        _ => Err(Flaw::syntax(entry.key, format!("`{}` needs a number in its range", entry.key))),
    }
}

fn required<'e, 'a>(item: &'e Entry<'a>, parent: &'a str, key: &str) -> Result<'a, &'e Entry<'a>> {
    let children = item.value.children();
    let missing = || Flaw::syntax(children.first().map_or(parent, |first| first.key), format!("`{key}` is missing"));
    children.iter().find(|entry| entry.key == key).ok_or_else(missing)
}

impl<'a> Reader<'a> {
    pub fn body_text(&mut self) -> &'a str {
        match self.function.fields.iter().find(|field| field.key == "body") {
            Some(Entry { value: Node::Lines(lines), .. }) => lines,
            Some(field) if !field.value.is_empty() => {
                self.flaws.push(Flaw::syntax(field.key, "expected `body: |`, and the blocks on the lines below"));
                ""
            }
            _ => "",
        }
    }

    pub fn header(&mut self) {
        let mut fields = take(&mut self.function.fields);
        // llc numbers registers in the table's order, which a hint that names a later one must not change.
        for item in fields.iter().filter(|field| field.key == "registers").flat_map(|table| table.value.children()) {
            if let Some(id) = item.value.get("id") {
                self.virtual_register(id.source_text());
            }
        }
        for field in &mut fields {
            let read_item = match field.key {
                "registers" => Self::register_item,
                "liveins" => Self::live_in_item,
                "stack" | "fixedStack" => Self::stack_item,
                "jumpTable" => {
                    for table in field.value.get("entries").map_or(&[][..], Node::children) {
                        let result = self.jump_table_item(field.key, table);
                        self.note(result);
                    }
                    continue;
                }
                _ => continue,
            };
            if !matches!(field.value, Node::List(_)) && !field.value.is_empty() {
                self.flaws.push(Flaw::syntax(field.key, format!("`{}` needs a list", field.key)));
                continue;
            }
            for item in std::mem::replace(&mut field.value, Node::List(Vec::new())).children() {
                let result = read_item(self, field.key, item);
                self.note(result);
            }
        }
        self.function.fields = fields;
    }

    fn register_item(&mut self, parent: &'a str, item: &Entry<'a>) -> Result<'a, ()> {
        let id = required(item, parent, "id")?;
        number::<u32>(id)?;
        let register = self.virtual_register(id.value.source_text());
        if std::mem::replace(&mut self.function.registers[register].listed, true) {
            return Err(Flaw::syntax(id.key, format!("%{} is listed twice", id.value.text())));
        }
        self.classify(register, required(item, parent, "class")?.value.source_text())?;
        for entry in item.value.children().iter().filter(|entry| !is_default(parent, entry)) {
            match entry.key {
                "id" | "class" => {}
                "preferred-register" => {
                    self.function.registers[register].preferred =
                        self.reg(&mut Cursor::new(entry.value.source_text()))?;
                }
                _ => self.function.registers[register].other.push(entry.clone()),
            }
        }
        Ok(())
    }

    fn live_in_item(&mut self, parent: &'a str, item: &Entry<'a>) -> Result<'a, ()> {
        let physical = self.physical(&mut Cursor::new(required(item, parent, "reg")?.value.source_text()))?;
        let copy = match item.value.get("virtual-reg").map(Node::source_text).filter(|text| !text.is_empty()) {
            None => None,
            Some(text) => match self.reg(&mut Cursor::new(text))? {
                Reg::Virtual(register) => Some(register),
                _ => return Err(Flaw::syntax(text, "expected a virtual register")),
            },
        };
        self.function.live_ins.push((physical, copy));
        Ok(())
    }

    fn stack_item(&mut self, parent: &'a str, item: &Entry<'a>) -> Result<'a, ()> {
        let id = required(item, parent, "id")?;
        let mut object = StackObject {
            number: number(id)?,
            fixed: parent == "fixedStack",
            name: "",
            kind: SlotKind::Default,
            offset: 0,
            size: 0,
            alignment: None,
            callee_saved: None,
            other: Vec::new(),
            source: id.key,
        };
        for entry in item.value.children().iter().filter(|entry| !is_default(parent, entry)) {
            match (entry.key, &entry.value) {
                ("id", _) => {}
                ("name", Node::Scalar(std::borrow::Cow::Borrowed(name))) => object.name = name,
                ("type", kind) if kind.text() == "spill-slot" => object.kind = SlotKind::Spill,
                ("type", kind) if kind.text() == "variable-sized" => object.kind = SlotKind::VariableSized,
                ("type", _) => return Err(Flaw::syntax(entry.key, "expected default, spill-slot or variable-sized")),
                ("offset", _) => object.offset = number(entry)?,
                ("size", _) => object.size = number(entry)?,
                ("alignment", _) => object.alignment = Some(number(entry)?).filter(|&alignment| alignment != 0),
                ("callee-saved-register", name) => {
                    object.callee_saved = Some(self.physical(&mut Cursor::new(name.source_text()))?);
                }
                _ => object.other.push(entry.clone()),
            }
        }
        if self.slots.insert((object.fixed, object.number), SlotId::from(self.function.slots.len())).is_some() {
            self.flaws.push(Flaw { at: id.key, rule: Rule::Frame, message: format!("{object} is listed twice") });
        }
        self.function.slots.push(object);
        Ok(())
    }

    fn jump_table_item(&mut self, parent: &'a str, item: &Entry<'a>) -> Result<'a, ()> {
        let targets = item.value.get("blocks").map_or(&[][..], Node::children);
        let blocks = targets.iter().map(|target| self.block(&mut Cursor::new(target.value.source_text())));
        let table =
            JumpTable { number: number(required(item, parent, "id")?)?, blocks: blocks.collect::<Result<_>>()? };
        self.function.jump_tables.push(table);
        Ok(())
    }
}
