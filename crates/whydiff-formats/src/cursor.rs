//! Bounds-checked reading of binary records.

use object::{Endian, Endianness};

use crate::Error;

/// A position in bytes. Each read that runs past the end fails with `what` and the offset.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    bytes: &'a [u8],
    pub(crate) position: usize,
    endian: Endianness,
    what: &'static str,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(bytes: &'a [u8], position: usize, endian: Endianness, what: &'static str) -> Self {
        Self { bytes, position, endian, what }
    }

    pub(crate) fn little(bytes: &'a [u8], position: usize, what: &'static str) -> Self {
        Self::new(bytes, position, Endianness::Little, what)
    }

    pub(crate) fn big(bytes: &'a [u8], position: usize, what: &'static str) -> Self {
        Self::new(bytes, position, Endianness::Big, what)
    }

    pub(crate) fn fault(&self) -> Error {
        Error::malformed(self.what, self.position)
    }

    pub(crate) fn rest(&self) -> &'a [u8] {
        self.bytes.get(self.position..).unwrap_or_default()
    }

    pub(crate) fn take(&mut self, length: usize) -> Result<&'a [u8], Error> {
        let taken = self.rest().get(..length).ok_or_else(|| self.fault())?;
        self.position += length;
        Ok(taken)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        let array = *self.rest().first_chunk().ok_or_else(|| self.fault())?;
        self.position += N;
        Ok(array)
    }

    pub(crate) fn u8(&mut self) -> Result<u8, Error> {
        self.array().map(u8::from_le_bytes)
    }

    pub(crate) fn u16(&mut self) -> Result<u16, Error> {
        let convert = if self.endian.is_big_endian() { u16::from_be_bytes } else { u16::from_le_bytes };
        self.array().map(convert)
    }

    pub(crate) fn u32(&mut self) -> Result<u32, Error> {
        let convert = if self.endian.is_big_endian() { u32::from_be_bytes } else { u32::from_le_bytes };
        self.array().map(convert)
    }

    pub(crate) fn u64(&mut self) -> Result<u64, Error> {
        let convert = if self.endian.is_big_endian() { u64::from_be_bytes } else { u64::from_le_bytes };
        self.array().map(convert)
    }

    /// An unsigned number of 1, 2, 4 or 8 bytes.
    pub(crate) fn unsigned(&mut self, width: usize) -> Result<u64, Error> {
        match width {
            1 => self.u8().map(u64::from),
            2 => self.u16().map(u64::from),
            4 => self.u32().map(u64::from),
            _ => self.u64(),
        }
    }

    pub(crate) fn signed(&mut self, width: usize) -> Result<i64, Error> {
        let unused = 64 - 8 * width as u32;
        Ok(((self.unsigned(width)? << unused) as i64) >> unused)
    }

    pub(crate) fn uleb(&mut self) -> Result<u64, Error> {
        self.leb(gimli::leb128::read::unsigned)
    }

    pub(crate) fn sleb(&mut self) -> Result<i64, Error> {
        self.leb(gimli::leb128::read::signed)
    }

    fn leb<T>(&mut self, read: fn(&mut LebReader<'a>) -> gimli::Result<T>) -> Result<T, Error> {
        let mut reader = LebReader::new(self.rest(), gimli::LittleEndian);
        let value = read(&mut reader).map_err(|_| self.fault())?;
        self.position = self.bytes.len() - reader.len();
        Ok(value)
    }

    /// The bytes up to the next NUL, which is skipped.
    pub(crate) fn c_string(&mut self) -> Result<&'a [u8], Error> {
        let string = self.take(memchr::memchr(0, self.rest()).ok_or_else(|| self.fault())?)?;
        self.position += 1;
        Ok(string)
    }
}

type LebReader<'a> = gimli::EndianSlice<'a, gimli::LittleEndian>;

/// `bytes` up to the first NUL, or all of them.
pub(crate) fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}

/// An unsigned number in ASCII digits, with nothing around it.
pub(crate) fn parse_digits(digits: &[u8], radix: u32) -> Option<u64> {
    u64::from_str_radix(str::from_utf8(digits).ok().filter(|digits| !digits.starts_with('+'))?, radix).ok()
}
