//! The header and the index.

use crate::bytes::{crc32, Committed, HEADER_SIZE};
use crate::{ByteOrder, Channel, Error, Result};

const MAGIC: &[u8] = b"\x89HFRAME\n";
const SMALLEST_ENTRY: usize = 176;

/// A recording. It borrows the file's bytes, and so do its channels and samples.
#[derive(Clone)]
pub struct File<'a> {
    committed: Committed<'a>,
    entries: std::slice::ChunksExact<'a, u8>,
    strings: &'a [u8],
    document: &'a str,
    edits: &'a str,
    doubtful: bool,
}

impl<'a> File<'a> {
    /// Read the header and the index, and check their checksums.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        if !bytes.starts_with(MAGIC) {
            return Err(Error::NotHframe);
        }
        if (bytes.len() as u64) < HEADER_SIZE {
            return Err(Error::Damaged("the header"));
        }
        let order = match bytes[8..12] {
            [4, 3, 2, 1] => ByteOrder::Little,
            [1, 2, 3, 4] => ByteOrder::Big,
            _ => return Err(Error::Damaged("the byte-order mark")),
        };
        let whole = Committed { bytes, order };
        let version = whole.field(bytes, 12)?;
        if version > 1 {
            return Err(Error::NewerVersion(version));
        }
        let mut usable = Vec::new();
        for slot in [&bytes[512..616], &bytes[1024..1128]] {
            let generation: u64 = whole.field(slot, 0)?;
            let end: u64 = whole.field(slot, 8)?;
            if crc32(&slot[..100]) == whole.field(slot, 100)? && end <= bytes.len() as u64 {
                usable.push((generation, end as usize, slot));
            }
        }
        let &(_, end, slot) = usable.iter().max().ok_or(Error::Damaged("the header"))?;
        let bytes = &bytes[..end];
        Self::from_slot(Committed { bytes, order }, slot, usable.len() < 2)
    }

    fn from_slot(committed: Committed<'a>, slot: &[u8], doubtful: bool) -> Result<Self> {
        let count = committed.field::<u32>(slot, 16)? as usize;
        let entry_size = committed.field::<u32>(slot, 20)? as usize;
        let index = committed.intact(slot, 24, "the index")?.bytes;
        if entry_size < SMALLEST_ENTRY || count > index.len() / entry_size {
            return Err(Error::Damaged("the index"));
        }
        let (entries, strings) = index.split_at(count * entry_size);
        let text = |at, what| {
            std::str::from_utf8(committed.intact(slot, at, what)?.bytes)
                .map_err(|_| Error::Damaged(what))
        };
        Ok(Self {
            committed,
            entries: entries.chunks_exact(entry_size),
            strings,
            document: text(48, "the document")?,
            edits: text(72, "the edits")?,
            doubtful,
        })
    }

    /// Every channel, in stored order. A damaged one does not hide the others.
    pub fn channels(&self) -> impl ExactSizeIterator<Item = Result<Channel<'a>>> + '_ {
        let read = |entry| Channel::read(self.committed, entry, self.strings);
        self.entries.clone().map(read)
    }

    /// The channel of this name.
    pub fn channel(&self, name: &str) -> Result<Channel<'a>> {
        let mut failure = Error::NoChannel(name.to_owned());
        for entry in self.entries.clone() {
            match Channel::string(self.committed, entry, 0, self.strings) {
                Ok(own) if own == name => {
                    return Channel::read(self.committed, entry, self.strings)
                }
                Ok(_) => {}
                // The name that cannot be read may be the wanted one.
                Err(damage) => failure = damage,
            }
        }
        Err(failure)
    }

    /// The recording's metadata, findings and episodes, as JSON.
    pub fn document(&self) -> &'a str {
        self.document
    }

    /// The latest edits document or update, as JSON. It is empty if there are no edits.
    pub fn edits(&self) -> &'a str {
        self.edits
    }

    /// The byte order of the numbers in samples.
    pub fn byte_order(&self) -> ByteOrder {
        self.committed.order
    }

    /// Whether one of the two header slots is unusable, so that the latest save may be missing.
    pub fn is_doubtful(&self) -> bool {
        self.doubtful
    }
}
