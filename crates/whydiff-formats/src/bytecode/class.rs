//! Java class files (JVMS 4): a view of the class and of each method, with constants by value.

use std::fmt::Write;

use bytes::Bytes;

use super::class_code::{Code, frames};
use super::class_pool::Pool;
use crate::cursor::Cursor;
use crate::listing::{Listing, Unit};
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
    /// Of an instruction.
    Offset,
    /// The offset and the length of some instructions.
    Stretch,
    /// What a type annotation is about.
    TypeTarget,
}
use Layout::{AnnotationValue, Attributes, Byte, Constant, Instructions, List, Offset, Short, Stretch, TypeTarget};

const CONSTANTS: Layout = List(2, &[Constant]);
const ELEMENTS: Layout = List(2, &[Constant, AnnotationValue]);
const ANNOTATIONS: Layout = List(2, &[Constant, ELEMENTS]);
const EXPORTS: Layout = List(2, &[Constant, Short, CONSTANTS]);

fn layout_of(attribute: &str) -> Option<&'static [Layout]> {
    Some(match attribute {
        "Code" => &[Short, Short, Instructions, List(2, &[Offset, Offset, Offset, Constant]), Attributes],
        "ConstantValue" | "Signature" | "SourceFile" | "NestHost" | "ModuleMainClass" | "ModuleTarget" => &[Constant],
        "Exceptions" | "NestMembers" | "PermittedSubclasses" | "ModulePackages" => &[CONSTANTS],
        "InnerClasses" => &[List(2, &[Constant, Constant, Constant, Short])],
        "EnclosingMethod" => &[Constant, Constant],
        "LocalVariableTable" | "LocalVariableTypeTable" => &[List(2, &[Stretch, Constant, Constant, Short])],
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
    listing: Listing,
    /// The address of the latest code. Each has a range of its own.
    origin: u64,
    /// The offsets of its instructions.
    offsets: Vec<usize>,
    /// The attribute whose frames stand among those instructions.
    shown_frames: Option<*const u8>,
    /// The current method's line numbers, which move with every edit above it and so stay out of its code.
    lines: String,
}

fn read(bytes: &Bytes) -> Result<Container, Error> {
    let mut cursor = Cursor::big(bytes, 4, "the class is cut short");
    let mut class = Container::new(Shape::Document);
    let (minor, major) = (cursor.u16()?, cursor.u16()?);
    class.add_field("class file version", Kind::Environment, Value::text(format!("{major}.{minor}")));
    let mut pool = Pool::read(&mut cursor)?;
    pool.name_bootstraps(&bootstraps(cursor, &pool)?);
    let mut outline = Listing::new(Unit::Named("class declaration"));
    outline.line(format_args!("flags {:#06x}", cursor.u16()?));
    outline.line(format_args!("{} extends {}", pool.label(cursor.u16()?), pool.label(cursor.u16()?)));
    outline.line("implements");
    let (offsets, lines) = Default::default();
    let mut lister = Lister { pool, listing: outline, origin: 0, offsets, shown_frames: None, lines };
    lister.write(&[CONSTANTS], &mut cursor, 0)?;
    let mut lines = String::new();
    for sort in ["field", "method"] {
        for _ in 0..cursor.u16()? {
            let outline = std::mem::replace(&mut lister.listing, Listing::new(Unit::Named(sort)));
            lister.listing.line(format_args!("flags {:#06x}", cursor.u16()?));
            let name = format!("{sort} {} {}", lister.pool.label(cursor.u16()?), lister.pool.label(cursor.u16()?));
            lister.write(&[Attributes], &mut cursor, 0)?;
            if !lister.offsets.is_empty() {
                _ = writeln!(lines, "{name}\t{}", std::mem::take(&mut lister.lines));
                lister.offsets.clear();
            }
            let listing = std::mem::replace(&mut lister.listing, outline);
            class.views.extend(listing.into_view(name, (sort == "method").then_some(Kind::Code)));
        }
    }
    lister.write(&[Attributes], &mut cursor, 0)?;
    let Lister { pool, listing: mut outline, lines: stray_lines, .. } = lister;
    outline.add(stray_lines);
    pool.unshown().iter().for_each(|constant| outline.line(format_args!("constant {constant}")));
    class.views.extend(outline.into_view("class", None));
    class.add_view("line numbers", ViewRole::SourceLines, None, lines);
    let role = ViewRole::EncodingOf("".into());
    class.add_view("order of the constant pool", role, Some(Kind::Order), pool.in_stored_order());
    class.add_slack("bytes after the end", bytes.slice(cursor.position..));
    Ok(class)
}

/// Steps over a list of attributes, and returns the body of the first that has this `name`.
fn find_attribute<'a>(cursor: &mut Cursor<'a>, pool: &Pool, name: &str) -> Result<Option<Cursor<'a>>, Error> {
    let mut found = None;
    for _ in 0..cursor.u16()? {
        let (index, body) = attribute(cursor)?;
        found = found.or(pool.is(index, name).then_some(body));
    }
    Ok(found)
}

fn attribute<'a>(cursor: &mut Cursor<'a>) -> Result<(u16, Cursor<'a>), Error> {
    let (name, length) = (cursor.u16()?, cursor.u32()?);
    Ok((name, Cursor::big(cursor.take(length as usize)?, 0, "an attribute is cut short")))
}

fn skip_list(cursor: &mut Cursor<'_>, item_size: usize) -> Result<(), Error> {
    let count = usize::from(cursor.u16()?);
    cursor.take(count * item_size).map(drop)
}

/// The method and the arguments of each bootstrap. `cursor` is just after the pool.
fn bootstraps(mut cursor: Cursor<'_>, pool: &Pool) -> Result<Vec<(u16, Vec<u16>)>, Error> {
    cursor.take(6)?;
    skip_list(&mut cursor, 2)?;
    for _fields_then_methods in 0..2 {
        for _ in 0..cursor.u16()? {
            cursor.take(6)?;
            find_attribute(&mut cursor, pool, "")?;
        }
    }
    let Some(mut table) = find_attribute(&mut cursor, pool, "BootstrapMethods")? else { return Ok(Vec::new()) };
    (0..table.u16()?)
        .map(|_| Ok((table.u16()?, (0..table.u16()?).map(|_| table.u16()).collect::<Result<_, _>>()?)))
        .collect()
}

impl Lister {
    fn start_line(&mut self, depth: usize) {
        self.listing.line(format_args!("{:1$}", "", 2 * depth));
    }

    fn code(&mut self) -> Code<'_> {
        Code { pool: &mut self.pool, listing: &mut self.listing, origin: self.origin }
    }

    fn write(&mut self, layouts: &[Layout], cursor: &mut Cursor<'_>, depth: usize) -> Result<(), Error> {
        if depth > DEEPEST {
            return Err(Error::malformed("attributes nest more than 64 deep", cursor.position));
        }
        for layout in layouts {
            match *layout {
                Constant => self.listing.add(format_args!(" {};", self.pool.label(cursor.u16()?))),
                Byte => self.listing.add(format_args!(" {}", cursor.u8()?)),
                Short => self.listing.add(format_args!(" {}", cursor.u16()?)),
                Offset => self.code().refer(cursor.u16()?.into()),
                Stretch => {
                    let (start, length) = (i64::from(cursor.u16()?), i64::from(cursor.u16()?));
                    [start, start + length].into_iter().for_each(|offset| self.code().refer(offset));
                }
                List(width, item) => {
                    let count = cursor.unsigned(width)?;
                    self.listing.add(if count == 0 { " []" } else { " [" });
                    for _ in 0..count {
                        self.start_line(depth);
                        self.write(item, cursor, depth + 1)?;
                    }
                    if count > 0 {
                        self.start_line(depth.saturating_sub(1));
                        self.listing.add(']');
                    }
                }
                Attributes => (0..cursor.u16()?).try_for_each(|_| self.attribute(cursor, depth))?,
                Instructions => self.instructions(cursor)?,
                AnnotationValue | TypeTarget => {
                    let tag = cursor.u8()?;
                    self.listing.add(format_args!(" '{}'", tag.escape_ascii()));
                    let rest = if matches!(layout, TypeTarget) { type_target(tag) } else { annotation_value(tag) };
                    self.write(rest, cursor, depth + 1)?;
                }
            }
        }
        Ok(())
    }

    fn instructions(&mut self, cursor: &mut Cursor<'_>) -> Result<(), Error> {
        let length = cursor.u32()?;
        let code = cursor.take(length as usize)?;
        let mut ahead = *cursor;
        skip_list(&mut ahead, 8)?;
        let table = find_attribute(&mut ahead, &self.pool, "StackMapTable")?;
        let mut found = Vec::new();
        if let Some(mut rest) = table {
            found = frames(&mut rest, &mut self.pool)?;
            self.shown_frames =
                table.filter(|_| rest.rest().is_empty() && !found.is_empty()).map(|t| t.rest().as_ptr());
        }
        self.origin += 1 << 34;
        self.offsets = self.code().list(code, found)?;
        self.listing.line("  handlers");
        Ok(())
    }

    fn attribute(&mut self, cursor: &mut Cursor<'_>, depth: usize) -> Result<(), Error> {
        let (name, mut body) = attribute(cursor)?;
        let name = self.pool.label(name);
        self.start_line(depth);
        self.listing.add(&name);
        match &name[..] {
            "StackMapTable" if self.shown_frames == Some(body.rest().as_ptr()) => return Ok(()),
            "LineNumberTable" if !self.offsets.is_empty() => self.line_numbers(&mut body)?,
            name => self.write(layout_of(name).unwrap_or_default(), &mut body, depth + 1)?,
        }
        for row in body.rest().chunks(32) {
            self.pool.is_indexed = true;
            self.start_line(depth + 1);
            self.listing.add(format_args!("bytes {}", hex(row)));
        }
        Ok(())
    }

    /// Instructions are counted, since their lengths depend on the pool.
    fn line_numbers(&mut self, table: &mut Cursor<'_>) -> Result<(), Error> {
        for _ in 0..table.u16()? {
            let (offset, line) = (table.u16()?, table.u16()?);
            _ = match self.offsets.binary_search(&offset.into()) {
                Ok(instruction) => write!(self.lines, "{line} at {instruction}; "),
                Err(_) => write!(self.lines, "{line} at byte {offset}; "),
            };
        }
        self.lines.push('.');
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
        0x40 | 0x41 => &[List(2, &[Stretch, Short])],
        0x43..=0x46 => &[Offset],
        0x47..=0x4b => &[Offset, Byte],
        _ => &[Short],
    }
}
