//! `whydiff show`.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::ExitCode;

use whydiff_disasm::Arch;
use whydiff_formats::Budget;
use whydiff_report::show::{Options, Raw, show};

/// Shows one file, or a member nested in it. With no option, shows a summary.
#[derive(clap::Args)]
pub struct Arguments {
    /// The file or folder
    file: PathBuf,
    /// A member to step into, each inside the one before
    #[arg(value_name = "MEMBER")]
    members: Vec<OsString>,
    /// Show the ELF header, segments, sections, dynamic section and notes
    #[arg(long)]
    headers: bool,
    /// Show the symbol tables
    #[arg(short = 't', long)]
    symbols: bool,
    /// Show the relocation tables
    #[arg(short, long)]
    relocations: bool,
    /// Show the unwind entries
    #[arg(long)]
    unwind: bool,
    /// Show the runs of four or more printable characters
    #[arg(long)]
    strings: bool,
    /// Show the machine code
    #[arg(short, long)]
    disassemble: bool,
    /// Keep to this section; alone, show its bytes (repeatable)
    #[arg(short = 'j', long = "section", value_name = "NAME")]
    sections: Vec<String>,
    /// Disassemble this function, or the one that holds 0xADDRESS (repeatable)
    #[arg(short, long = "function", value_name = "NAME")]
    functions: Vec<String>,
    /// Disassemble, with source files and lines
    #[arg(short, long)]
    lines: bool,
    /// Disassemble, with each instruction's bytes
    #[arg(short, long)]
    bytes: bool,
    /// Demangle the C++ and Rust names in machine code
    #[arg(short = 'C', long)]
    demangle: bool,
    /// Write one line of JSON for each file shown
    #[arg(long)]
    json: bool,
    /// Disassemble the bytes as bare code
    #[arg(long, requires = "arch")]
    #[arg(conflicts_with_all = ["headers", "symbols", "relocations", "unwind", "strings", "sections", "functions"])]
    raw: bool,
    /// The instruction set of bare code: i386, x86-64, aarch64, arm, thumb, riscv32, riscv64, ppc64, ppc64le, s390x
    /// or ia64
    #[arg(long, value_name = "NAME", requires = "raw")]
    arch: Option<Arch>,
    /// The address of the first byte of bare code, in hexadecimal
    #[arg(long, value_name = "ADDRESS", requires = "raw", value_parser = hexadecimal)]
    base: Option<u64>,
    /// Stop after unpacking this many bytes in all
    #[arg(long, value_name = "BYTES")]
    max_unpacked_size: Option<u64>,
}

fn hexadecimal(text: &str) -> Result<u64, std::num::ParseIntError> {
    u64::from_str_radix(text.strip_prefix("0x").unwrap_or(text), 16)
}

impl Arguments {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let options = Options {
            headers: self.headers,
            symbols: self.symbols,
            relocations: self.relocations,
            unwind: self.unwind,
            strings: self.strings,
            disassemble: self.disassemble,
            sections: self.sections,
            functions: self.functions,
            lines: self.lines,
            bytes: self.bytes,
            demangle: self.demangle,
            json: self.json,
            raw: self.arch.map(|arch| Raw { arch, address: self.base.unwrap_or(0) }),
        };
        let members: Vec<&[u8]> = self.members.iter().map(|name| name.as_bytes()).collect();
        let budget = self.max_unpacked_size.map_or_else(Budget::default, Budget::fixed);
        let mut out = crate::output::stdout();
        show(&self.file, &members, &options, &budget, &mut out)?;
        out.flush()?;
        Ok(ExitCode::SUCCESS)
    }
}
