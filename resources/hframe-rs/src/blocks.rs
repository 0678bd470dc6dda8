//! A channel's block tables, and the parts that its blocks add up to.

use crate::bytes::{crc32, slice, Committed, Region, REGION_SIZE};
use crate::{Error, Result};

/// The int64 arrays that a channel may have beside its samples, with a number for each sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Part {
    /// The source's timestamps, where they were repaired.
    RawTimestampsNs = 5,
    /// When each sample was received.
    ReceiveTimeNs = 6,
    /// In an aligned channel, the source's sample that each one came from.
    SourceIndex = 8,
    /// In an aligned channel, how far in time that sample was.
    TimeErrorNs = 9,
}

pub(crate) const VALUES: usize = 0;
pub(crate) const OFFSETS: usize = 1;
pub(crate) const SHAPES: usize = 2;
pub(crate) const ABSENT: usize = 3;
pub(crate) const TIMESTAMPS: usize = 4;
pub(crate) const VALID: usize = 7;
const PART_COUNT: usize = 10;

const TABLE: &str = "a block table";

/// For each part, its blocks that are not empty, with the byte of the part at which each starts.
#[derive(Clone, Default)]
pub(crate) struct Blocks<'a>([Vec<(u64, Region<'a>)>; PART_COUNT]);

impl<'a> Blocks<'a> {
    /// Follow the tables back from the newest one, which `entry` names at byte `at`.
    pub fn read(committed: Committed<'a>, entry: &[u8], at: usize) -> Result<Self> {
        let mut tables = Vec::new();
        let mut table = committed.intact(entry, at, TABLE)?;
        while !table.bytes.is_empty() {
            let older = committed.intact(table.bytes, 0, TABLE)?;
            let overlaps =
                !older.bytes.is_empty() && older.offset + older.bytes.len() as u64 > table.offset;
            if overlaps || table.bytes.len() % REGION_SIZE != 0 {
                return Err(Error::Damaged(TABLE));
            }
            tables.push(&table.bytes[REGION_SIZE..]);
            table = older;
        }
        let mut blocks = Self::default();
        let mut total = 0;
        for record in tables.iter().rev().flat_map(|t| t.chunks(REGION_SIZE)) {
            let block = committed.region(record, 0, TABLE)?;
            total += block.bytes.len() as u64;
            if total > committed.bytes.len() as u64 {
                return Err(Error::Damaged(TABLE));
            }
            // A later release may add parts, which are skipped.
            let part = block.part as usize;
            if part < PART_COUNT && !block.bytes.is_empty() {
                let start = blocks.size(part);
                blocks.0[part].push((start, block));
            }
        }
        Ok(blocks)
    }

    /// The size of a part in bytes.
    pub fn size(&self, part: usize) -> u64 {
        let last = self.0[part].last();
        last.map_or(0, |(start, block)| start + block.bytes.len() as u64)
    }

    /// `count` rows of `width` bytes from row `first` on. They must lie in one block, as one row
    /// and the values of one sample always do.
    pub fn rows(&self, part: usize, width: u64, first: u64, count: u64) -> Option<&'a [u8]> {
        let (from, length) = (first.checked_mul(width)?, count.checked_mul(width)?);
        if length == 0 {
            return Some(&[]);
        }
        let blocks = &self.0[part];
        let after = blocks.partition_point(|(start, _)| *start <= from);
        let (start, block) = blocks.get(after.checked_sub(1)?)?;
        slice(block.bytes, from - start, length)
    }

    pub fn are_intact(&self) -> bool {
        let mut blocks = self.0.iter().flatten();
        blocks.all(|(_, block)| crc32(block.bytes) == block.crc)
    }
}
