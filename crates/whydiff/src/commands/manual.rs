//! Manual pages and shell completions, made from the definitions of the commands.

use std::io;
use std::path::PathBuf;

use clap::{Args, Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use super::{Cli, examples};
use crate::output::{Destination, write_together};

#[derive(Args)]
#[command(next_help_heading = "Installing")]
pub struct Manual {
    /// Print the completions for a shell
    #[arg(long, value_name = "SHELL", exclusive = true)]
    completions: Option<Shell>,
    /// Write a manual page for each command into this folder
    #[arg(long, value_name = "FOLDER", exclusive = true)]
    man_pages: Option<PathBuf>,
}

impl Manual {
    /// Writes what was asked for, and tells whether anything was.
    pub fn answer(&self) -> anyhow::Result<bool> {
        if let Some(shell) = self.completions {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "whydiff", &mut script);
            Destination("-".as_ref()).write(|out| out.write_all(&script))?;
        }
        if let Some(folder) = &self.man_pages {
            let (mut command, mut pages) = (Cli::command().disable_help_subcommand(true), Vec::new());
            command.build();
            add_pages(&command, "whydiff", &mut pages)?;
            let files: Vec<_> = pages.iter().map(|(name, page)| (name.as_str(), &page[..])).collect();
            write_together(folder, &files, &[])?;
        }
        Ok(self.completions.is_some() || self.man_pages.is_some())
    }
}

fn add_pages(command: &Command, name: &str, pages: &mut Vec<(String, Vec<u8>)>) -> io::Result<()> {
    let source = concat!("whydiff ", env!("CARGO_PKG_VERSION"));
    let (man, mut page) = (Man::new(command.clone()).source(source).manual("User Commands"), Vec::new());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    let mut own = Roff::new();
    own.control("SH", ["EXAMPLES"]);
    for (line, result) in examples::of(command, name) {
        own.control("TP", []).text([roman(line)]).text([roman(result)]);
    }
    own.to_writer(&mut page)?;
    man.render_options_section(&mut page)?;
    if command.has_subcommands() {
        man.render_subcommands_section(&mut page)?;
    }
    if let Some(notes) = command.get_after_help() {
        let mut own = Roff::new();
        own.control("SH", ["NOTES"]).control("nf", []).text([roman(notes.to_string())]).control("fi", []);
        own.to_writer(&mut page)?;
    }
    pages.push((man.get_filename(), page));
    command.get_subcommands().try_for_each(|below| add_pages(below, &format!("{name} {}", below.get_name()), pages))
}
