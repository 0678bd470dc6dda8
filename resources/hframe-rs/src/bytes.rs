//! Numbers in either byte order, checked slices and checksums.

use crate::{Error, Result};

/// The order of the bytes of every number in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    /// The least significant byte comes first.
    Little,
    /// The most significant byte comes first.
    Big,
}

/// A type that samples can be read as.
pub trait Number: Sized {
    /// Its code in a channel's `dtype`.
    const DTYPE: &'static str;

    /// The number that `bytes` begins with, or `None` if there are too few.
    fn read(bytes: &[u8], order: ByteOrder) -> Option<Self>;
}

macro_rules! numbers {
    ($($type:ty: $code:literal),*) => {$(
        impl Number for $type {
            const DTYPE: &'static str = $code;

            fn read(bytes: &[u8], order: ByteOrder) -> Option<Self> {
                let bytes = bytes.get(..std::mem::size_of::<Self>())?.try_into().ok()?;
                Some(match order {
                    ByteOrder::Little => Self::from_le_bytes(bytes),
                    ByteOrder::Big => Self::from_be_bytes(bytes),
                })
            }
        }
    )*};
}

numbers!(i8: "i1", i16: "i2", i32: "i4", i64: "i8", f32: "f4", f64: "f8");
numbers!(u8: "u1", u16: "u2", u32: "u4", u64: "u8");

impl Number for bool {
    const DTYPE: &'static str = "b1";

    fn read(bytes: &[u8], _: ByteOrder) -> Option<Self> {
        bytes.first().map(|&byte| byte != 0)
    }
}

pub(crate) fn slice(bytes: &[u8], start: u64, length: u64) -> Option<&[u8]> {
    let rest = bytes.get(usize::try_from(start).ok()?..)?;
    rest.get(..usize::try_from(length).ok()?)
}

pub(crate) const HEADER_SIZE: u64 = 1536;
pub(crate) const REGION_SIZE: usize = 24;

/// The committed bytes of a file.
#[derive(Clone, Copy)]
pub(crate) struct Committed<'a> {
    pub bytes: &'a [u8],
    pub order: ByteOrder,
}

/// A run of bytes, with the checksum that it should have.
#[derive(Clone, Copy)]
pub(crate) struct Region<'a> {
    pub offset: u64,
    pub bytes: &'a [u8],
    pub crc: u32,
    pub part: u32,
}

impl<'a> Committed<'a> {
    /// The field at byte `at` of a record.
    pub fn field<T: Number>(&self, record: &[u8], at: usize) -> Result<T> {
        let number = record.get(at..).and_then(|rest| T::read(rest, self.order));
        number.ok_or(Error::Damaged("a record"))
    }

    /// The region that a record describes at byte `at`. `what` names it in an error.
    pub fn region(&self, record: &[u8], at: usize, what: &'static str) -> Result<Region<'a>> {
        let offset = self.field(record, at)?;
        let bytes = match self.field(record, at + 8)? {
            0 => &[],
            _ if offset < HEADER_SIZE => return Err(Error::Damaged(what)),
            length => slice(self.bytes, offset, length).ok_or(Error::Damaged(what))?,
        };
        Ok(Region {
            offset,
            bytes,
            crc: self.field(record, at + 16)?,
            part: self.field(record, at + 20)?,
        })
    }

    /// As `region`, and its checksum must be right.
    pub fn intact(&self, record: &[u8], at: usize, what: &'static str) -> Result<Region<'a>> {
        let region = self.region(record, at, what)?;
        if crc32(region.bytes) != region.crc {
            return Err(Error::Damaged(what));
        }
        Ok(region)
    }
}

const CRC_TABLE: [u32; 256] = {
    let mut table = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        let mut crc = byte as u32;
        let mut bit = 0;
        while bit < 8 {
            crc = (crc >> 1) ^ ((crc & 1) * 0xEDB8_8320);
            bit += 1;
        }
        table[byte] = crc;
        byte += 1;
    }
    table
};

pub(crate) fn crc32(bytes: &[u8]) -> u32 {
    let step = |crc: u32, &byte: &u8| (crc >> 8) ^ CRC_TABLE[usize::from(crc as u8 ^ byte)];
    !bytes.iter().fold(!0, step)
}
