//! Prints a numeric channel as CSV: `cargo run --example csv -- run.hframe imu`.
//!
//! A row has a timestamp, then the sample's numbers. It has none for an absent or invalid sample.

use hframe::{Channel, File, Number, Result};

fn print<T: Number + ToString>(channel: &Channel) -> Result<()> {
    for n in 0..channel.count() {
        let mut cells = vec![channel.timestamp_ns(n)?.to_string()];
        if let (Some(sample), None | Some(true)) = (channel.sample(n)?, channel.is_valid(n)?) {
            cells.extend(sample.to_vec::<T>()?.iter().map(T::to_string));
        }
        println!("{}", cells.join(","));
    }
    Ok(())
}

fn run() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, path, name] = &arguments[..] else {
        return Err("give a file and the name of a channel".into());
    };
    let bytes = std::fs::read(path)?;
    let channel = File::parse(&bytes)?.channel(name)?;
    Ok(match channel.dtype() {
        "b1" => print::<bool>(&channel),
        "i1" => print::<i8>(&channel),
        "i2" => print::<i16>(&channel),
        "i4" => print::<i32>(&channel),
        "i8" => print::<i64>(&channel),
        "u1" => print::<u8>(&channel),
        "u2" => print::<u16>(&channel),
        "u4" => print::<u32>(&channel),
        "u8" => print::<u64>(&channel),
        "f4" => print::<f32>(&channel),
        _ => print::<f64>(&channel),
    }?)
}

fn main() {
    if let Err(error) = run() {
        eprintln!("{error}");
        std::process::exit(1);
    }
}
