//! A kernel's arguments: how they are written, and how they meet its parameters.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::str::FromStr;

use bstr::ByteSlice;

use super::buffer::{Buffer, Element};
use super::builder::Builder;
use super::memory::MOST_GLOBAL;
use super::scalar::{Leaf, Scalar, little_endian};
use super::target::LOCAL_SPACE;
use super::{Refusal, counted};
use crate::model::TypeId;

/// The address spaces in which a kernel's parameter is constant: SPIR's and old amdgcn's, and amdgcn's.
const CONSTANT_SPACES: [u32; 3] = [2, 4, 6];

/// The value for one of a kernel's parameters.
///
/// | Text | Means |
/// | --- | --- |
/// | `i64=5`, `f32=0.5`, `f32=1,2,3,4` | A number, or a vector |
/// | `f32[]=0,0.125,0.25` | A buffer of these numbers |
/// | `f32[64]`, `f32[64]=1.5`, `f32[64]=count` | A buffer of 64 zeros; of that number; of 0 to 63 |
/// | `u8[]=@file` | A buffer of the file's bytes, little-endian |
/// | `local=256` | That many bytes of local memory |
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    /// A number, or the numbers of a vector or structure.
    Value(Buffer),
    /// Global or constant memory.
    Buffer(Buffer),
    /// So many bytes of local memory.
    Local(u64),
}

/// Why the text of an [`Argument`] could not be used.
#[derive(Debug, thiserror::Error)]
pub enum ArgumentError {
    /// It has none of the forms.
    #[error("write it as i32=5, f32[]=0,0.5,1, f32[64], f32[64]=count, u8[]=@FILE or local=BYTES")]
    Form,
    /// It names no type.
    #[error("'{0}' is not a type; use i8, i16, i32 or i64, the same with u, or f16, bf16, f32 or f64")]
    Type(String),
    /// It holds something that is not a number of its type.
    #[error("'{0}' is not a number that {1} can hold")]
    Number(String, Element),
    /// It states one length and gives another.
    #[error("it gives {given} bytes, where its length takes {stated}")]
    Length {
        /// In bytes.
        stated: u64,
        /// In bytes.
        given: usize,
    },
    /// Its file does not hold whole elements.
    #[error("the file's {0} bytes are not a whole number of {1} elements")]
    Ragged(usize, Element),
    /// It is larger than all memory may be.
    #[error("a buffer must be smaller than 2 GiB")]
    TooLarge,
    /// Its file cannot be read.
    #[error("cannot read {0}: {1}")]
    File(String, std::io::Error),
}

impl FromStr for Argument {
    type Err = ArgumentError;

    fn from_str(text: &str) -> Result<Self, ArgumentError> {
        Self::parse(text.as_ref())
    }
}

impl Argument {
    /// Reads one of the forms. A file's name may be in any encoding.
    pub fn parse(given: &OsStr) -> Result<Self, ArgumentError> {
        let text = given.to_string_lossy();
        let (head, value) =
            text.split_once('=').map_or((text.trim(), None), |(head, value)| (head.trim(), Some(value.trim())));
        if head == "local" {
            return value.and_then(|bytes| bytes.parse().ok()).map(Self::Local).ok_or(ArgumentError::Form);
        }
        let (name, length) = head.strip_suffix(']').and_then(|head| head.split_once('[')).unzip();
        let name = name.or(value.map(|_| head)).ok_or(ArgumentError::Form)?;
        let element = Element::parse(name).ok_or_else(|| ArgumentError::Type(name.into()))?;
        let list = |text: &str| {
            let bits =
                |text: &str| element.bits(text.trim()).ok_or_else(|| ArgumentError::Number(text.into(), element));
            Ok(Buffer::new(element, text.split(',').map(bits).collect::<Result<Vec<_>, _>>()?.into_iter()))
        };
        let Some(length) = length else { return list(value.unwrap_or_default()).map(Self::Value) };
        let count = (!length.is_empty()).then(|| length.parse::<u64>()).transpose().map_err(|_| ArgumentError::Form)?;
        let stated = count.map(|count| count.saturating_mul(element.size() as u64));
        if stated >= Some(MOST_GLOBAL) {
            return Err(ArgumentError::TooLarge);
        }
        let buffer = match (count, value) {
            (Some(count), None | Some("zero")) => Buffer { element, bytes: vec![0; count as usize * element.size()] },
            (Some(count), Some("count")) => Buffer::new(element, (0..count).map(|number| element.counting(number))),
            (_, Some(path)) if path.starts_with('@') => {
                let (_, path) = given.as_bytes().split_once_str("@").unwrap_or_default();
                from_file(OsStr::from_bytes(path.trim_ascii_end()), element)?
            }
            (Some(count), Some(one)) if !one.contains(',') => {
                Buffer { element, bytes: list(one)?.bytes.repeat(count as usize) }
            }
            (None, None | Some("zero" | "count")) => return Err(ArgumentError::Form),
            (None, Some("")) => Buffer { element, bytes: Vec::new() },
            (_, Some(numbers)) => list(numbers)?,
        };
        match (stated, buffer.bytes.len()) {
            (Some(stated), given) if stated != given as u64 => Err(ArgumentError::Length { stated, given }),
            _ => Ok(Self::Buffer(buffer)),
        }
    }
}

fn from_file(path: &OsStr, element: Element) -> Result<Buffer, ArgumentError> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(MOST_GLOBAL).read_to_end(&mut bytes));
    match read.map_err(|error| ArgumentError::File(path.display().to_string(), error))? {
        length if length as u64 == MOST_GLOBAL => Err(ArgumentError::TooLarge),
        length if length % element.size() != 0 => Err(ArgumentError::Ragged(length, element)),
        _ => Ok(Buffer { element, bytes }),
    }
}

/// The registers that hold a kernel's arguments, and the address of each buffer.
#[derive(Default)]
pub(super) struct Bound {
    pub leaves: Vec<Leaf>,
    pub buffers: Vec<(Element, u64)>,
}

impl Builder<'_> {
    /// The inner error says how the arguments are wrong.
    pub(super) fn bind(&mut self, parameters: &[TypeId]) -> Result<Result<Bound, String>, Refusal> {
        let (arguments, mut bound) = (&self.launch.arguments, Bound::default());
        if arguments.len() != parameters.len() {
            return Ok(Err(format!(
                "the kernel takes {}, not {}",
                counted(parameters.len() as u64, "argument"),
                arguments.len()
            )));
        }
        for ((argument, &ty), number) in arguments.iter().zip(parameters).zip(1..) {
            let (scalars, name) = (self.layout.scalars(ty)?, format!("argument {number}"));
            let space = self.module.types.space(ty).filter(|_| scalars.len() == 1);
            let bits: Vec<u64> = match (argument, space) {
                (&Argument::Local(length), Some(LOCAL_SPACE)) => vec![self.regions.add_local(name, length)?],
                (_, Some(LOCAL_SPACE)) => return Ok(Err(format!("{name} must be local memory, such as local=256"))),
                (Argument::Buffer(buffer), Some(space)) => {
                    let address = self.regions.add_shared(name, &buffer.bytes, !CONSTANT_SPACES.contains(&space))?;
                    bound.buffers.push((buffer.element, address));
                    vec![address]
                }
                (_, Some(_)) => return Ok(Err(format!("{name} must be a buffer, such as f32[64] or i32[]=1,2,3"))),
                (Argument::Value(values), None)
                    if values.numbers().len() == scalars.len()
                        && scalars.iter().all(|s| s.0 == values.element.scalar) =>
                {
                    values.numbers().map(|number| number.bits).collect()
                }
                // A structure of several types is given as its bytes.
                (Argument::Value(values), None)
                    if is_mixed(&scalars) && values.bytes.len() as u64 == self.layout.shape(ty)?.size =>
                {
                    let bytes =
                        |&(scalar, offset): &(Scalar, u64)| &values.bytes[offset as usize..][..scalar.size() as usize];
                    scalars.iter().map(|scalar| little_endian(bytes(scalar))).collect()
                }
                _ if is_mixed(&scalars) || scalars.is_empty() => {
                    return Ok(Err(format!(
                        "{name} must be a structure's {} bytes, such as u8=1,0,...",
                        self.layout.shape(ty)?.size
                    )));
                }
                _ => {
                    let example = vec!["1"; scalars.len()].join(",");
                    return Ok(Err(format!("{name} must be like {}={example}", Element::of(scalars[0].0))));
                }
            };
            let shape = self.layout.shape(ty)?;
            let start = self.segments.arguments_size.next_multiple_of(shape.alignment);
            self.segments.arguments_size = start + shape.size;
            for ((scalar, offset), bits) in scalars.into_iter().zip(bits) {
                let leaf = self.constant(scalar, bits.into());
                self.segments.arguments.push((leaf, start + offset));
                bound.leaves.push(leaf);
            }
        }
        Ok(Ok(bound))
    }
}

fn is_mixed(scalars: &[(Scalar, u64)]) -> bool {
    scalars.iter().any(|scalar| scalar.0 != scalars[0].0)
}
