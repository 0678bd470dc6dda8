use std::fmt;

/// Why something could not be read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The bytes do not begin as a `.hframe` does.
    NotHframe,
    /// The file has this version of the format, which is newer than the reader.
    NewerVersion(u32),
    /// The named part of the file is damaged or cut off.
    Damaged(&'static str),
    /// No channel has this name.
    NoChannel(String),
    /// A sample's number is past the end of its channel.
    NoSample {
        /// The number that was asked for.
        number: u64,
        /// How many samples there are.
        count: u64,
    },
    /// A sample was asked for as numbers of a type that it does not hold.
    WrongType {
        /// The code of the type that was asked for.
        wanted: &'static str,
        /// What the sample holds.
        stored: String,
    },
}

/// A value, or the reason why it could not be read.
pub type Result<T> = std::result::Result<T, Error>;

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NotHframe => write!(out, "not a .hframe file"),
            Self::NewerVersion(version) => {
                write!(out, "version {version} of the format needs a newer reader")
            }
            Self::Damaged(what) => write!(out, "damaged or cut off: {what}"),
            Self::NoChannel(name) => write!(out, "no channel is called {name:?}"),
            Self::NoSample { number, count } => {
                write!(out, "no sample {number}: the channel has {count}")
            }
            Self::WrongType { wanted, stored } => {
                write!(out, "the sample holds {stored}, not {wanted}")
            }
        }
    }
}

impl std::error::Error for Error {}
