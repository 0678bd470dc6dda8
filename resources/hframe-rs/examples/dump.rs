//! Prints the first samples of every channel in the given files, as tab-separated lines.

use hframe::{Channel, File, Part, Result};

const MOST_SAMPLES: u64 = 1000;

fn line(channel: &Channel, n: u64) -> Result<String> {
    let received = channel.part(Part::ReceiveTimeNs, n)?.unwrap_or(-1);
    let mut line = format!("{}\t{received}\t", channel.timestamp_ns(n)?);
    let Some(sample) = channel.sample(n)? else {
        return Ok(line + "absent");
    };
    for size in sample.shape {
        line += &format!("{},", size.unwrap_or(u64::MAX));
    }
    line.extend(sample.bytes.iter().map(|byte| format!("{byte:02x}")));
    Ok(line)
}

fn dump(channel: &Channel) -> Result<()> {
    let (name, kind, count) = (&channel.name, &channel.kind, channel.count());
    let intact = u8::from(channel.verify().is_ok());
    println!("channel\t{name}\t{kind}\t{count}\t{intact}");
    for n in 0..count.min(MOST_SAMPLES) {
        println!("{}", line(channel, n)?);
    }
    Ok(())
}

fn main() -> std::io::Result<()> {
    for path in std::env::args_os().skip(1) {
        let bytes = std::fs::read(path)?;
        match File::parse(&bytes) {
            Err(error) => println!("error\t{error}"),
            Ok(file) => {
                println!("document\t{}", file.document());
                for channel in file.channels() {
                    if let Err(error) = channel.and_then(|channel| dump(&channel)) {
                        println!("unreadable\t{error}");
                    }
                }
            }
        }
    }
    Ok(())
}
