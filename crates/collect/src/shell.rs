//! One ssh session, in which `server.sh` answers requests.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

const SCRIPT: &str = include_str!("server.sh");
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);

/// How to reach the server with the system's `ssh`.
#[derive(Clone, Debug)]
pub struct Ssh {
    /// `HOST`, `USER@HOST`, `ssh://USER@HOST:PORT`, or a name from the configuration.
    pub destination: String,
    /// A configuration file in place of the user's.
    pub config: Option<PathBuf>,
    /// Whether to become root with `sudo`, which must need no password.
    pub sudo: bool,
}

pub(crate) struct Shell {
    ssh: Child,
    lines: Receiver<String>,
}

impl Shell {
    pub fn open(how: &Ssh) -> Result<Self> {
        let mut command = Command::new("ssh");
        if let Some(config) = &how.config {
            command.arg("-F").arg(config);
        }
        let sudo = if how.sudo { "sudo -n " } else { "" };
        command
            .args([
                "-T",
                "-o",
                "BatchMode=yes",
                "-o",
                "RemoteCommand=none",
                "--",
            ])
            .arg(&how.destination)
            // The login shell reads this line. Quoted, the variable is one word in zsh and sh alike.
            .arg(format!("{sudo}sh -s -- \"$SSH_CONNECTION\""))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            // Ctrl-C must not reach ssh, so that the server can still confirm that it is restored.
            .process_group(0);
        let mut ssh = command.spawn().context("cannot run ssh")?;
        let output = BufReader::new(ssh.stdout.take().expect("it is piped"));
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            let mut lines = output.split(b'\n').map_while(Result::ok);
            lines.try_for_each(|line| sender.send(String::from_utf8_lossy(&line).into_owned()))
        });
        let mut shell = Self { ssh, lines };
        // The shell reads ahead in its script, so no request may follow before this is answered.
        shell
            .ask(SCRIPT.trim_end())
            .context("cannot start a shell there")?;
        Ok(shell)
    }

    /// Sends a request, and gives its output.
    pub fn ask(&mut self, request: &str) -> Result<String> {
        let input = self
            .ssh
            .stdin
            .as_mut()
            .context("the ssh session has ended")?;
        // A write that fails means that ssh has ended, which the reading reports.
        let _ = input.write_all(format!("{request}\n").as_bytes());
        let mut output = String::new();
        loop {
            match self.lines.recv_timeout(ANSWER_TIMEOUT) {
                Ok(line) if line.ends_with("whichcca-ok") => return Ok(output),
                Ok(line) if line == "whichcca-failed" => bail!("{}", output.trim()),
                Ok(line) => output.extend([&line, "\n"]),
                Err(cause) => {
                    // A late answer would be taken for that of the next request.
                    self.ssh.stdin = None;
                    match cause {
                        RecvTimeoutError::Timeout => {
                            bail!("no answer over ssh for {ANSWER_TIMEOUT:?}")
                        }
                        RecvTimeoutError::Disconnected => bail!("the ssh session has ended"),
                    }
                }
            }
        }
    }

    pub fn is_open(&self) -> bool {
        self.ssh.stdin.is_some()
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        self.ssh.stdin = None;
        let deadline = Instant::now() + EXIT_TIMEOUT;
        while Instant::now() < deadline && matches!(self.ssh.try_wait(), Ok(None)) {
            thread::sleep(Duration::from_millis(10));
        }
        let _ = self.ssh.kill();
        let _ = self.ssh.wait();
    }
}
