//! Reads version 1 `.hframe` files, as `docs/hframe-spec.md` describes them.
//!
//! It works on the file's bytes, mapped or read, and borrows samples from them. Samples and times
//! come as stored: not sorted, not decoded, and without clock corrections. JSON is handed over as
//! text. A damaged file gives an [`Error`], never a panic.
//!
//! ```no_run
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let bytes = std::fs::read("run.hframe")?;
//! let imu = hframe::File::parse(&bytes)?.channel("imu")?;
//! for n in 0..imu.count() {
//!     if let Some(sample) = imu.sample(n)? {
//!         println!("{} {:?}", imu.timestamp_ns(n)?, sample.to_vec::<f64>()?);
//!     }
//! }
//! # Ok(())
//! # }
//! ```
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod blocks;
mod bytes;
mod channel;
mod error;
mod file;
mod sample;

pub use blocks::Part;
pub use bytes::{ByteOrder, Number};
pub use channel::{Channel, Form};
pub use error::{Error, Result};
pub use file::File;
pub use sample::Sample;
