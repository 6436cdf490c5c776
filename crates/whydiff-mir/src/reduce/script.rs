//! A test that is a program.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use super::Test;

const POLL_INTERVAL: Duration = Duration::from_millis(1);

/// Runs `program arguments... CANDIDATE.mir`. A candidate passes if that exits 0 in time.
#[derive(Clone, Debug)]
pub struct Script {
    /// The program.
    pub program: PathBuf,
    /// The arguments before the candidate's path.
    pub arguments: Vec<OsString>,
    /// How long one run may take.
    pub time_limit: Duration,
}

impl Test for Script {
    fn passes(&self, text: &str, is_moot: &dyn Fn() -> bool) -> io::Result<bool> {
        // A folder of its own, so that whatever the test writes beside the candidate goes with it.
        let folder = tempfile::Builder::new().prefix("whydiff-").tempdir()?;
        let candidate = folder.path().join("candidate.mir");
        std::fs::write(&candidate, text)?;
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).arg(&candidate).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let named = |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", self.program.display()));
        let mut child = command.process_group(0).spawn().map_err(named)?;
        let (leader, start) = (Pid::from_child(&child), Instant::now());
        // The leader is reaped only after the kill, so its id cannot have gone to another group by then.
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        while waitid(WaitId::Pid(leader), peek)?.is_none() && !is_moot() && start.elapsed() < self.time_limit {
            std::thread::sleep(POLL_INTERVAL);
        }
        // This fails only where nothing is left to kill.
        let _ = kill_process_group(leader, Signal::KILL);
        Ok(child.wait()?.success())
    }
}
