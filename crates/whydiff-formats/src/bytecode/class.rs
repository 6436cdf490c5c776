//! Java class files (JVMS 4): a view of the class and of each method, with constants by value.

use std::fmt::Write;

use bytes::Bytes;

use super::class_code;
use super::class_pool::Pool;
use crate::cursor::Cursor;
use crate::record::hex;
use crate::{Artifact, Container, Error, Format, Kind, Shape, Value, ViewRole};

pub(crate) const FORMAT: Format = Format {
    name: "Java class",
    // A universal Mach-O file has the same magic number, and then a small count.
    recognises: |input| matches!(input.bytes[..], [0xca, 0xfe, 0xba, 0xbe, _, _, 0, 45..=255, ..]),
    read: |input, _| read(&input.bytes).map(Artifact::Container),
};

const DEEPEST: usize = 64;

/// The layout of an attribute or of a part of one.
#[derive(Clone, Copy)]
enum Layout {
    Constant,
    Byte,
    Short,
    /// A count of this many bytes, and that many of each.
    List(usize, &'static [Layout]),
    Attributes,
    Instructions,
    AnnotationValue,
    StackFrame,
    /// What a type annotation is about.
    TypeTarget,
}
use Layout::{AnnotationValue, Attributes, Byte, Constant, Instructions, List, Short, StackFrame, TypeTarget};

const CONSTANTS: Layout = List(2, &[Constant]);
const ELEMENTS: Layout = List(2, &[Constant, AnnotationValue]);
const ANNOTATIONS: Layout = List(2, &[Constant, ELEMENTS]);
const EXPORTS: Layout = List(2, &[Constant, Short, CONSTANTS]);

fn layout_of(attribute: &str) -> Option<&'static [Layout]> {
    Some(match attribute {
        "Code" => &[Short, Short, Instructions, List(2, &[Short, Short, Short, Constant]), Attributes],
        "ConstantValue" | "Signature" | "SourceFile" | "NestHost" | "ModuleMainClass" | "ModuleTarget" => &[Constant],
        "Exceptions" | "NestMembers" | "PermittedSubclasses" | "ModulePackages" => &[CONSTANTS],
        "InnerClasses" => &[List(2, &[Constant, Constant, Constant, Short])],
        "EnclosingMethod" => &[Constant, Constant],
        "LineNumberTable" => &[List(2, &[Short, Short])],
        "LocalVariableTable" | "LocalVariableTypeTable" => &[List(2, &[Short, Short, Constant, Constant, Short])],
        "StackMapTable" => &[List(2, &[StackFrame])],
        "RuntimeVisibleAnnotations" | "RuntimeInvisibleAnnotations" => &[ANNOTATIONS],
        "RuntimeVisibleParameterAnnotations" | "RuntimeInvisibleParameterAnnotations" => &[List(1, &[ANNOTATIONS])],
        "RuntimeVisibleTypeAnnotations" | "RuntimeInvisibleTypeAnnotations" => {
            &[List(2, &[TypeTarget, List(1, &[Byte, Byte]), Constant, ELEMENTS])]
        }
        "AnnotationDefault" => &[AnnotationValue],
        "BootstrapMethods" => &[List(2, &[Constant, CONSTANTS])],
        "MethodParameters" => &[List(1, &[Constant, Short])],
        "Record" => &[List(2, &[Constant, Constant, Attributes])],
        "Module" => &[
            Constant,
            Short,
            Constant,
            List(2, &[Constant, Short, Constant]),
            EXPORTS,
            EXPORTS,
            CONSTANTS,
            List(2, &[Constant, CONSTANTS]),
        ],
        _ => return None,
    })
}

struct Lister {
    pool: Pool,
    text: String,
    /// The current method's line numbers, which move with every edit above it and so stay out of its code.
    lines: String,
}

fn read(bytes: &Bytes) -> Result<Container, Error> {
    let mut cursor = Cursor::big(bytes, 4, "the class is cut short");
    let mut class = Container::new(Shape::Document);
    let (minor, major) = (cursor.u16()?, cursor.u16()?);
    class.add_field("class file version", Kind::Environment, Value::text(format!("{major}.{minor}")));
    let mut lister = Lister { pool: Pool::read(&mut cursor)?, text: String::new(), lines: String::new() };
    let mut outline = format!("flags {:#06x}\n", cursor.u16()?);
    _ = write!(
        outline,
        "{} extends {}\nimplements",
        lister.pool.label(cursor.u16()?),
        lister.pool.label(cursor.u16()?)
    );
    lister.write(&[CONSTANTS], &mut cursor, 0)?;
    outline += &lister.take();
    let mut lines = String::new();
    for sort in ["field", "method"] {
        for _ in 0..cursor.u16()? {
            _ = write!(lister.text, "flags {:#06x}", cursor.u16()?);
            let name = format!("{sort} {} {}", lister.pool.label(cursor.u16()?), lister.pool.label(cursor.u16()?));
            lister.write(&[Attributes], &mut cursor, 0)?;
            _ = writeln!(lines, "{name}\t{}", std::mem::take(&mut lister.lines));
            class.add_view(name, ViewRole::Structure, (sort == "method").then_some(Kind::Code), lister.take());
        }
    }
    lister.text.push_str("attributes");
    lister.write(&[Attributes], &mut cursor, 0)?;
    class.add_view("class", ViewRole::Structure, None, outline + &lister.take() + &lister.lines);
    class.add_view("line numbers", ViewRole::Values, Some(Kind::Content), lines);
    class.add_view("long and unused constants", ViewRole::Structure, None, lister.pool.unshown());
    let pool = lister.pool.in_stored_order();
    class.add_view("order of the constant pool", ViewRole::EncodingOf("".into()), Some(Kind::Order), pool);
    class.add_slack("bytes after the end", bytes.slice(cursor.position..));
    Ok(class)
}

impl Lister {
    fn take(&mut self) -> String {
        std::mem::take(&mut self.text) + "\n"
    }

    fn start_line(&mut self, depth: usize) {
        self.text.push('\n');
        self.text.extend(std::iter::repeat_n("  ", depth + 1));
    }

    fn write(&mut self, layouts: &[Layout], cursor: &mut Cursor<'_>, depth: usize) -> Result<(), Error> {
        if depth > DEEPEST {
            return Err(Error::malformed("attributes nest more than 64 deep", cursor.position));
        }
        for layout in layouts {
            match *layout {
                Constant => _ = write!(self.text, " {};", self.pool.label(cursor.u16()?)),
                Byte => _ = write!(self.text, " {}", cursor.u8()?),
                Short => _ = write!(self.text, " {}", cursor.u16()?),
                List(width, item) => {
                    self.text.push_str(" [");
                    for _ in 0..cursor.unsigned(width)? {
                        self.start_line(depth);
                        self.write(item, cursor, depth + 1)?;
                    }
                    self.text.push(']');
                }
                Attributes => (0..cursor.u16()?).try_for_each(|_| self.attribute(cursor, depth))?,
                Instructions => {
                    let length = cursor.u32()?;
                    class_code::list(cursor.take(length as usize)?, &mut self.pool, &mut self.text)?;
                    self.text.push_str("\n    handlers");
                }
                AnnotationValue | TypeTarget => {
                    let tag = cursor.u8()?;
                    _ = write!(self.text, " '{}'", tag.escape_ascii());
                    let rest = if matches!(layout, TypeTarget) { type_target(tag) } else { annotation_value(tag) };
                    self.write(rest, cursor, depth + 1)?;
                }
                StackFrame => self.stack_frame(cursor, depth)?,
            }
        }
        Ok(())
    }

    fn attribute(&mut self, cursor: &mut Cursor<'_>, depth: usize) -> Result<(), Error> {
        let (name, length) = (self.pool.label(cursor.u16()?), cursor.u32()?);
        let mut body = Cursor::big(cursor.take(length as usize)?, 0, "an attribute is cut short");
        self.start_line(depth);
        self.text.push_str(&name);
        let start = self.text.len();
        self.write(layout_of(&name).unwrap_or_default(), &mut body, depth + 1)?;
        if name == "LineNumberTable" {
            let table = self.text.split_off(start);
            self.lines.extend(table.lines().flat_map(|line| [line.trim(), ", "]));
        }
        for row in body.rest().chunks(32) {
            self.start_line(depth + 1);
            _ = write!(self.text, "bytes {}", hex(row));
        }
        Ok(())
    }

    fn stack_frame(&mut self, cursor: &mut Cursor<'_>, depth: usize) -> Result<(), Error> {
        let tag = cursor.u8()?;
        _ = write!(self.text, " frame {tag}");
        if tag >= 247 {
            self.write(&[Short], cursor, depth)?;
        }
        for _ in 0..if tag == 255 { 2 } else { 1 } {
            let count = match tag {
                64..=127 | 247 => 1,
                252..=254 => u16::from(tag) - 251,
                255 => cursor.u16()?,
                _ => 0,
            };
            self.text.push_str(" (");
            for _ in 0..count {
                let layout: &[_] = match cursor.rest().first() {
                    Some(7) => &[Byte, Constant],
                    Some(8) => &[Byte, Short],
                    _ => &[Byte],
                };
                self.write(layout, cursor, depth)?;
            }
            self.text.push(')');
        }
        Ok(())
    }
}

fn annotation_value(tag: u8) -> &'static [Layout] {
    match tag {
        b'e' => &[Constant, Constant],
        b'@' => &[Constant, ELEMENTS],
        b'[' => &[List(2, &[AnnotationValue])],
        _ => &[Constant],
    }
}

fn type_target(tag: u8) -> &'static [Layout] {
    match tag {
        0x00 | 0x01 | 0x16 => &[Byte],
        0x11 | 0x12 => &[Byte, Byte],
        0x13..=0x15 => &[],
        0x40 | 0x41 => &[List(2, &[Short, Short, Short])],
        0x47..=0x4b => &[Short, Byte],
        _ => &[Short],
    }
}
