//! diffoscope's flags that have nothing to act on here. docs/diffoscope.md says why.

use std::io::{self, Write};

use clap::Args;

use crate::output::stdout;

#[derive(Args)]
pub(super) struct Idle {
    #[arg(long, hide = true)]
    debug: bool,
    #[arg(long, hide = true)]
    pdb: bool,
    #[arg(long, hide = true)]
    force_details: bool,
    #[arg(long, hide = true)]
    jquery: Option<String>,
    #[arg(long, hide = true)]
    tool_prefix_binutils: Option<String>,
    #[arg(long, hide = true)]
    max_diff_input_lines: Option<u64>,
    #[arg(long, hide = true, num_args = 0..=1, default_missing_value = "")]
    list_tools: Option<String>,
    #[arg(long, hide = true, num_args = 0..=1, default_missing_value = "")]
    list_missing_tools: Option<String>,
    #[arg(long, hide = true)]
    list_debian_substvars: bool,
}

impl Idle {
    /// Prints the empty list of external tools if one was asked for, and tells whether it was.
    pub(super) fn answer(&self) -> io::Result<bool> {
        let list = match self.list_tools.as_ref().or(self.list_missing_tools.as_ref()) {
            _ if self.list_debian_substvars => "diffoscope:Recommends=",
            Some(_) => "External-Tools-Required: ",
            None => return Ok(false),
        };
        let mut out = stdout();
        writeln!(out, "{list}").and_then(|()| out.flush()).map(|()| true)
    }
}
