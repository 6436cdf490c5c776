//! The flags that say which reports to write.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};
use clap::{Args, ColorChoice};
use whydiff_compare::{Comparison, Pair};
use whydiff_report::markup::{self, Language};
use whydiff_report::{Limits, cut_diffs, html, json, sides, text};

use super::Name;
use crate::output::{Destination, refuse_input, write_together};
use crate::temporary::TemporaryFolder;

const HTML_SIZE: usize = 40 << 20;
const HTML_DIFF_LINES: usize = 1024;
const INDEX_SIZE: usize = 4 << 20;
const INDEX_DIFF_LINES: usize = 128;
/// The status with which a shell says that it found no such command.
const NOT_FOUND: i32 = 127;

#[derive(Args)]
#[command(next_help_heading = "Reports (- is standard output; a limit of 0 is none)")]
pub(super) struct Reports {
    /// Write the text report here [default: -, if no other report is asked for]
    #[arg(long, value_name = "FILE")]
    text: Option<PathBuf>,
    /// Write the JSON report here
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write the HTML report here, as one page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the HTML report into this folder, as index.html and further pages
    #[arg(long, value_name = "FOLDER")]
    html_dir: Option<PathBuf>,
    /// Write the Markdown report here
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Write the reStructuredText report here
    #[arg(long, value_name = "FILE")]
    restructured_text: Option<PathBuf>,
    /// Run this shell command on two folders that hold the two sides of every diff
    #[arg(long, value_name = "COMMAND")]
    difftool: Option<OsString>,
    /// When to colour the text report
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    text_color: ColorChoice,
    /// Link the HTML report to one more style sheet
    #[arg(long, value_name = "URL")]
    css: Option<String>,
    /// Under the name diffoscope: write the reports even if nothing differs, as whydiff always does
    #[arg(long)]
    output_empty: bool,

    /// Cut the details of each report but JSON at this size [default: 40 MiB for HTML]
    #[arg(long, value_name = "BYTES")]
    max_report_size: Option<usize>,
    /// The same for the text report alone
    #[arg(long, value_name = "BYTES")]
    max_text_report_size: Option<usize>,
    /// The same for the first or only HTML page [default: 4 MiB for --html-dir]
    #[arg(long, value_name = "BYTES")]
    max_page_size: Option<usize>,
    /// Cut each diff at this many lines, in each report but JSON [default: 1,024 for --html]
    #[arg(long, value_name = "LINES")]
    max_diff_block_lines: Option<usize>,
    /// The same on the first or only HTML page [default: 128 for --html-dir]
    #[arg(long, value_name = "LINES")]
    max_page_diff_block_lines: Option<usize>,
    /// The same in every report, JSON too
    #[arg(long, value_name = "LINES")]
    max_diff_block_lines_saved: Option<usize>,
    /// Drop the defaults of --max-report-size and --max-diff-block-lines
    #[arg(long)]
    no_default_limits: bool,
}

fn limit(given: Option<usize>, usual: Option<usize>) -> Option<usize> {
    given.or(usual).filter(|&limit| limit > 0)
}

impl Reports {
    pub(super) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.text, &self.json, &self.html, &self.markdown, &self.restructured_text].into_iter().flatten()
    }

    /// Fails now, and not after the work, if a report cannot be written.
    pub(super) fn check(&self, inputs: &[&Path]) -> anyhow::Result<()> {
        if let Some(folder) = &self.html_dir {
            ensure!(folder.is_dir() || !folder.exists(), "{} is not a folder, as --html-dir needs", folder.display());
            refuse_input(&folder.join("index.html"), inputs)?;
        }
        self.files().try_for_each(|path| Destination(path).check(inputs))
    }

    pub(super) fn write(
        &self,
        comparison: &mut Comparison,
        full: bool,
        name: Name,
        inputs: &[&Path],
    ) -> anyhow::Result<()> {
        let is_same = comparison.is_acceptable(&[]);
        if is_same && name == Name::Diffoscope && !self.output_empty {
            return Ok(());
        }
        if let Some(lines) = limit(self.max_diff_block_lines_saved, None) {
            cut_diffs(&mut comparison.root, lines);
        }
        let limits =
            Limits { bytes: limit(self.max_report_size, None), diff_lines: limit(self.max_diff_block_lines, None) };
        let has_other = self.files().next().is_some() || self.html_dir.is_some() || self.difftool.is_some();
        if let Some(destination) = self.text.as_deref().or((!has_other).then_some(Path::new("-"))).map(Destination) {
            let colour = match self.text_color {
                ColorChoice::Auto => destination.takes_colour(),
                chosen => chosen == ColorChoice::Always,
            };
            let limits = Limits { bytes: limit(self.max_text_report_size, limits.bytes), ..limits };
            destination.write(|out| text::write(comparison, text::Style { colour, full, limits }, out))?;
        }
        if let Some(path) = &self.json {
            Destination(path).write(|out| json::write(comparison, out))?;
        }
        for (path, language) in
            [(&self.markdown, Language::Markdown), (&self.restructured_text, Language::Restructured)]
        {
            path.iter()
                .try_for_each(|path| Destination(path).write(|out| markup::write(comparison, language, limits, out)))?;
        }
        if let Some(path) = &self.html {
            let pages = html::pages(comparison, self.html_style(false));
            Destination(path).write(|out| pages.iter().try_for_each(|page| out.write_all(page.html.as_bytes())))?;
        }
        if let Some(folder) = &self.html_dir {
            let pages = html::pages(comparison, self.html_style(true));
            let files: Vec<_> = pages.iter().map(|page| (page.name.as_str(), page.html.as_bytes())).collect();
            write_together(folder, &files, inputs)?;
        }
        self.difftool.iter().filter(|_| !is_same).try_for_each(|tool| run_tool(tool, comparison))
    }

    fn html_style(&self, is_split: bool) -> html::Style<'_> {
        let usual = |limit| Some(limit).filter(|_| !self.no_default_limits);
        let whole = Limits {
            bytes: limit(self.max_report_size, usual(HTML_SIZE)),
            diff_lines: limit(self.max_diff_block_lines, usual(HTML_DIFF_LINES).filter(|_| !is_split)),
        };
        let first_page = Limits {
            bytes: limit(self.max_page_size, is_split.then_some(INDEX_SIZE)),
            diff_lines: limit(self.max_page_diff_block_lines, is_split.then_some(INDEX_DIFF_LINES)),
        };
        html::Style { whole, first_page, is_split, css: self.css.as_deref() }
    }
}

fn run_tool(tool: &OsStr, comparison: &Comparison) -> anyhow::Result<()> {
    let scratch = TemporaryFolder::new_in(&std::env::temp_dir()).context("cannot make a folder for --difftool")?;
    let folders = Pair::new("a", "b").map(|name| scratch.path().join(name));
    let written = fs::create_dir(&folders.old).and_then(|()| fs::create_dir(&folders.new));
    written
        .and_then(|()| sides::write(&comparison.root, folders.as_ref().map(PathBuf::as_path)))
        .context("cannot write for --difftool")?;
    let script = [tool, r#""$1" "$2""#.as_ref()].join(OsStr::new(" "));
    let status = Command::new("sh").arg("-c").arg(script).arg("sh").args([folders.old, folders.new]).status()?;
    ensure!(status.code() != Some(NOT_FOUND), "the command of --difftool was not found");
    Ok(())
}
