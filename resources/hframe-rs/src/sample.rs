//! One sample, and the size of its elements.

use crate::{ByteOrder, Error, Form, Number, Result};

/// One sample of a channel.
#[derive(Clone, Debug)]
pub struct Sample<'a> {
    /// Its elements in C order and in the file's byte order; or its image file, text, JSON or path.
    pub bytes: &'a [u8],
    /// The size of each axis. An encoded image's size is `None` where the channel's images vary.
    pub shape: Vec<Option<u64>>,
    pub(crate) form: Form,
    pub(crate) dtype: &'a str,
    pub(crate) order: ByteOrder,
}

impl Sample<'_> {
    /// The elements of a regular or ragged sample, in this machine's byte order. `T` must be the
    /// stored type. Records, complex numbers and 16-bit floats are read from `bytes`.
    pub fn to_vec<T: Number>(&self) -> Result<Vec<T>> {
        let stored = match self.form {
            Form::Regular | Form::Ragged => self.dtype,
            Form::Encoded => "an encoded image",
            Form::Text | Form::Json | Form::File => "text",
        };
        if stored != T::DTYPE {
            return Err(Error::WrongType {
                wanted: T::DTYPE,
                stored: stored.to_owned(),
            });
        }
        let elements = self.bytes.chunks(std::mem::size_of::<T>());
        let numbers = elements.map(|bytes| T::read(bytes, self.order));
        numbers
            .collect::<Option<_>>()
            .ok_or(Error::Damaged("a sample"))
    }
}

/// The bytes of one element, from `f4` or from `[["x","f4"],["label","U7"]]`.
pub(crate) fn element_size(dtype: &str) -> Option<u64> {
    if !dtype.starts_with('[') {
        return code_size(dtype);
    }
    // The strings are a field's name and its code in turn. Only a name can hold an escape.
    let without_escapes = dtype.replace("\\\\", "").replace("\\\"", "");
    let mut codes = without_escapes.split('"').skip(3).step_by(4);
    codes.try_fold(0u64, |size, code| size.checked_add(code_size(code)?))
}

fn code_size(code: &str) -> Option<u64> {
    let size: u64 = code.get(1..)?.parse().ok()?;
    size.checked_mul(if code.starts_with('U') { 4 } else { 1 })
}
