//! A channel: its description, its timestamps and its samples.

use std::borrow::Cow;

use crate::blocks::{Blocks, ABSENT, OFFSETS, SHAPES, TIMESTAMPS, VALID, VALUES};
use crate::bytes::Committed;
use crate::sample::element_size;
use crate::{Error, Part, Result, Sample};

/// How a channel's samples are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Arrays of one shape.
    Regular,
    /// Arrays whose shape varies, such as point clouds.
    Ragged,
    /// Image files (PNG, JPEG, ...) as they came.
    Encoded,
    /// UTF-8 text.
    Text,
    /// JSON values.
    Json,
    /// Paths of files, from the folder that holds the recording.
    File,
}

const FORMS: [Form; 6] = [
    Form::Regular,
    Form::Ragged,
    Form::Encoded,
    Form::Text,
    Form::Json,
    Form::File,
];
const MOST_AXES: usize = 8;
const BAD_ENTRY: Error = Error::Damaged("a channel's entry in the index");

/// One sensor's samples and their times.
#[derive(Clone)]
pub struct Channel<'a> {
    /// Its name. Bytes that are not UTF-8, as a file's name may have, become U+FFFD.
    pub name: Cow<'a, str>,
    /// `image`, `points`, `signal`, `text`, `boxes` or `labels`.
    pub kind: Cow<'a, str>,
    /// The rest of its description, as JSON: columns, units, metadata, episodes and so on.
    pub attributes: Cow<'a, str>,
    /// A label for time, then one for each axis of a sample.
    pub axis_labels: Vec<Cow<'a, str>>,
    /// Whether its timestamps never decrease within an episode.
    pub ordered: bool,
    form: Form,
    dtype: &'a str,
    shape: Vec<Option<u64>>,
    count: u64,
    rate: f64,
    first_ns: i64,
    committed: Committed<'a>,
    blocks: Blocks<'a>,
    element_size: u64,
    row_size: u64,
}

impl<'a> Channel<'a> {
    pub(crate) fn string(
        committed: Committed,
        entry: &[u8],
        at: usize,
        strings: &'a [u8],
    ) -> Result<Cow<'a, str>> {
        let start = committed.field::<u32>(entry, at)? as usize;
        let rest = strings.get(start..).ok_or(BAD_ENTRY)?;
        let length = rest.iter().position(|&byte| byte == 0).ok_or(BAD_ENTRY)?;
        Ok(String::from_utf8_lossy(&rest[..length]))
    }

    pub(crate) fn read(committed: Committed<'a>, entry: &[u8], strings: &'a [u8]) -> Result<Self> {
        let string = |at| Self::string(committed, entry, at, strings);
        let form = committed.field::<u32>(entry, 16)? as usize;
        let form = *FORMS.get(form).ok_or(BAD_ENTRY)?;
        let axes = committed.field::<u32>(entry, 24)? as usize;
        let (Cow::Borrowed(dtype), 0..=MOST_AXES) = (string(8)?, axes) else {
            return Err(BAD_ENTRY);
        };
        let mut shape = Vec::new();
        for axis in 0..axes {
            let size = committed.field(entry, 72 + 8 * axis)?;
            shape.push((size != u64::MAX).then_some(size));
        }
        let element_size = element_size(dtype).ok_or(BAD_ENTRY)?;
        let row_size = match (form, shape.get(1..)) {
            (Form::Regular, _) => size_of_array(&shape, element_size),
            (Form::Ragged, None) => None,
            (Form::Ragged, Some(rest)) if rest.contains(&None) => Some(element_size),
            (Form::Ragged, Some(rest)) => size_of_array(rest, element_size),
            _ => Some(1),
        };
        let labels = (0..=axes).map(|axis| string(28 + 4 * axis));
        Ok(Self {
            name: string(0)?,
            kind: string(4)?,
            attributes: string(12)?,
            axis_labels: labels.collect::<Result<_>>()?,
            ordered: committed.field::<u32>(entry, 20)? & 1 == 1,
            form,
            dtype,
            shape,
            count: committed.field(entry, 64)?,
            rate: committed.field(entry, 136)?,
            first_ns: committed.field(entry, 144)?,
            committed,
            blocks: Blocks::read(committed, entry, 152)?,
            element_size,
            row_size: row_size.ok_or(BAD_ENTRY)?,
        })
    }

    /// The number of samples.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// How its samples are stored.
    pub fn form(&self) -> Form {
        self.form
    }

    /// The type of an element, such as `f4`; for records, JSON that lists the fields.
    pub fn dtype(&self) -> &'a str {
        self.dtype
    }

    /// The shape of a sample, with `None` where a size varies.
    pub fn shape(&self) -> &[Option<u64>] {
        &self.shape
    }

    /// The rate in hertz, if the channel was given by one.
    pub fn rate(&self) -> Option<f64> {
        (self.rate > 0.0).then_some(self.rate)
    }

    /// Check the checksum of every block. This reads them all, which nothing else does.
    pub fn verify(&self) -> Result<()> {
        let intact = self.blocks.are_intact();
        intact.then_some(()).ok_or(Error::Damaged("a block"))
    }

    /// The time of sample `n` in nanoseconds.
    pub fn timestamp_ns(&self, n: u64) -> Result<i64> {
        self.require(n)?;
        if self.blocks.size(TIMESTAMPS) > 0 {
            return self.int64(TIMESTAMPS, n);
        }
        let elapsed = self.rate().map(|rate| n as f64 * 1e9 / rate);
        elapsed
            .filter(|&elapsed| elapsed < 9e18)
            .and_then(|elapsed| self.first_ns.checked_add(elapsed.round_ties_even() as i64))
            .ok_or(Error::Damaged("the timestamps"))
    }

    /// The number that a part has for sample `n`, or `None` if the channel lacks that part.
    pub fn part(&self, part: Part, n: u64) -> Result<Option<i64>> {
        self.require(n)?;
        let present = self.blocks.size(part as usize) > 0;
        present.then(|| self.int64(part as usize, n)).transpose()
    }

    /// In an aligned channel, whether a sample was found for frame `n`. Otherwise `None`.
    pub fn is_valid(&self, n: u64) -> Result<Option<bool>> {
        self.flag(VALID, n)
    }

    /// Sample `n`, or `None` if it is absent.
    pub fn sample(&self, n: u64) -> Result<Option<Sample<'a>>> {
        if self.flag(ABSENT, n)? == Some(true) {
            return Ok(None);
        }
        let (first, rows) = match self.form {
            Form::Regular => (n, 1),
            _ => self.rows_of(n)?,
        };
        let bytes = self.blocks.rows(VALUES, self.row_size, first, rows);
        let bytes = bytes.ok_or(Error::Damaged("the samples"))?;
        let mut shape = self.shape.clone();
        if self.form == Form::Ragged {
            shape = self.ragged_shape(n, rows)?;
            if size_of_array(&shape, self.element_size) != Some(bytes.len() as u64) {
                return Err(Error::Damaged("the shapes"));
            }
        }
        Ok(Some(Sample {
            bytes,
            shape,
            form: self.form,
            dtype: self.dtype,
            order: self.committed.order,
        }))
    }

    /// The first row of the values of sample `n`, and how many there are.
    fn rows_of(&self, n: u64) -> Result<(u64, u64)> {
        let (start, stop) = (self.int64(OFFSETS, n)?, self.int64(OFFSETS, n + 1)?);
        if start < 0 || stop < start {
            return Err(Error::Damaged("the offsets"));
        }
        Ok((start as u64, (stop - start) as u64))
    }

    fn ragged_shape(&self, n: u64, rows: u64) -> Result<Vec<Option<u64>>> {
        let later_axes = &self.shape[1..];
        if !later_axes.contains(&None) {
            return Ok([&[Some(rows)], later_axes].concat());
        }
        let row = self.blocks.rows(SHAPES, 8 * self.shape.len() as u64, n, 1);
        let sizes = row.ok_or(Error::Damaged("the shapes"))?.chunks(8);
        sizes
            .map(|size| self.committed.field(size, 0).map(Some))
            .collect()
    }

    fn require(&self, number: u64) -> Result<()> {
        let count = self.count;
        if number >= count {
            return Err(Error::NoSample { number, count });
        }
        Ok(())
    }

    fn int64(&self, part: usize, n: u64) -> Result<i64> {
        let row = self.blocks.rows(part, 8, n, 1);
        let row = row.ok_or(Error::Damaged("the times or offsets"))?;
        self.committed.field(row, 0)
    }

    fn flag(&self, part: usize, n: u64) -> Result<Option<bool>> {
        self.require(n)?;
        if self.blocks.size(part) == 0 {
            return Ok(None);
        }
        let row = self.blocks.rows(part, 1, n, 1);
        let row = row.ok_or(Error::Damaged("the flags of the samples"))?;
        self.committed.field(row, 0).map(Some)
    }
}

/// The bytes of an array, or `None` if a size varies or they are too many to count.
fn size_of_array(shape: &[Option<u64>], element_size: u64) -> Option<u64> {
    let mut sizes = shape.iter();
    sizes.try_fold(element_size, |total, &size| total.checked_mul(size?))
}
