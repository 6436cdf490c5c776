//! The flags that say what to compare.

use std::time::{Duration, Instant};

use anyhow::Context;
use clap::{Args, ValueEnum};
use whydiff_compare::{DebugPackages, Exclusions, Metadata, Options};

const USUAL_FUZZINESS: usize = 110;

#[derive(Args)]
#[command(next_help_heading = "What to compare")]
pub(super) struct Choices {
    /// Leave out the files and members whose names match; * matches / too
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Leave out the views whose name, or whose command in diffoscope, matches
    #[arg(long, value_name = "REGEX")]
    exclude_command: Vec<String>,
    /// Leave out modes, owners and times
    #[arg(long, value_name = "WHERE", default_value = "auto")]
    exclude_directory_metadata: Where,
    /// Leave out what matches within lines of text
    #[arg(long, value_name = "REGEX")]
    diff_mask: Vec<String>,
    /// Compare a file that one side lacks with an empty one
    #[arg(long)]
    new_file: bool,
    /// Compare the extended attributes and ACLs of files in folders
    #[arg(long, overrides_with = "no_extended_filesystem_attributes")]
    extended_filesystem_attributes: bool,
    #[arg(long, hide = true)]
    no_extended_filesystem_attributes: bool,
    /// How unlike two members may be and still count as renamed; 0 pairs equal names only
    #[arg(long, value_name = "N", default_value_t = USUAL_FUZZINESS as u16)]
    fuzzy_threshold: u16,
    /// Whether stripped files borrow names from -dbgsym packages
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    use_dbgsym: Dbgsym,
    /// How many unchanged lines to show around a change in a text file
    #[arg(long, value_name = "LINES", default_value_t = Options::default().context_lines as u32)]
    diff_context: u32,
    /// Open this many levels of containers; of files below them, say only that they differ
    #[arg(long, value_name = "DEPTH", default_value_t = Options::default().max_depth + 1)]
    max_container_depth: usize,
    /// Stop unpacking after this many bytes in all [default: 16 GiB and 1,000 times the inputs' size]
    #[arg(long, value_name = "BYTES")]
    max_unpacked_size: Option<u64>,
    /// Stop comparing after this long, and report what was found and what was not reached (0: never)
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Where {
    /// Those of A and B themselves
    Auto,
    /// Those of all files on disk
    Yes,
    /// None
    No,
    /// Those of members of archives too
    Recursive,
}

#[derive(Clone, Copy, ValueEnum)]
enum Dbgsym {
    /// Never
    No,
    /// From those that the inputs hold or list
    Auto,
    /// From those beside the inputs too
    Yes,
}

fn seconds(text: &str) -> anyhow::Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

impl Choices {
    pub(super) fn excludes(&self) -> bool {
        [&self.exclude, &self.exclude_command, &self.diff_mask].iter().any(|patterns| !patterns.is_empty())
    }

    pub(super) fn options(&self, start: Instant) -> anyhow::Result<Options> {
        let metadata = match self.exclude_directory_metadata {
            Where::Auto | Where::No => Metadata::Everywhere,
            Where::Yes => Metadata::InArchives,
            Where::Recursive => Metadata::Nowhere,
        };
        let exclusions = Exclusions::new(&self.exclude, &self.exclude_command, &self.diff_mask, metadata);
        let fuzziness = usize::from(self.fuzzy_threshold);
        Ok(Options {
            exclusions: exclusions.context("a pattern of --exclude, --exclude-command or --diff-mask is not valid")?,
            // diffoscope counts the input as the first level, and opens it whatever the limit.
            max_depth: self.max_container_depth.saturating_sub(1),
            max_unpacked: self.max_unpacked_size,
            deadline: self.timeout.filter(|limit| !limit.is_zero()).and_then(|limit| start.checked_add(limit)),
            absent_is_empty: self.new_file,
            rename_likeness: (fuzziness > 0).then(|| (100 * USUAL_FUZZINESS / (USUAL_FUZZINESS + fuzziness)).max(1)),
            context_lines: self.diff_context as usize,
            input_metadata: self.exclude_directory_metadata == Where::No,
            extended_attributes: self.extended_filesystem_attributes,
            debug_packages: match self.use_dbgsym {
                Dbgsym::No => DebugPackages::Unused,
                Dbgsym::Auto => DebugPackages::Listed,
                Dbgsym::Yes => DebugPackages::Beside,
            },
            ..Options::default()
        })
    }
}
