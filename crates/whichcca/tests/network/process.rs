//! Running commands, and reading what they say.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command, Output};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

/// A child that is killed when dropped.
pub struct Process(pub Child);

impl Process {
    pub fn start(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }

    /// Starts a command with its output in `NAME.out` and `NAME.err`, and waits until it says `ready`.
    pub fn logged(command: &mut Command, name: &Path, ready: &str) -> Self {
        let log = |kind| File::create(name.with_extension(kind)).unwrap();
        let process = Self::start(command.stdout(log("out")).stderr(log("err")));
        wait_until(ready, || read(name.with_extension("err")).contains(ready));
        process
    }

    /// Sends a signal such as `INT`, and gives the exit code.
    pub fn end(mut self, signal: &str) -> Option<i32> {
        let kill = format!("kill -{signal} {}", self.0.id());
        succeed(Command::new("sh").args(["-c", &kill]));
        self.0.wait().unwrap().code()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

fn expect_status(command: &mut Command, code: i32) -> Output {
    let output = command.output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(code), "{command:?}: {errors}");
    output
}

/// Runs a command that must succeed, and gives its standard output.
pub fn succeed(command: &mut Command) -> String {
    String::from_utf8(expect_status(command, 0).stdout).unwrap()
}

/// Runs a command that must exit with `code` and say `message`.
pub fn fail(command: &mut Command, code: i32, message: &str) {
    let errors = String::from_utf8(expect_status(command, code).stderr).unwrap();
    assert!(errors.contains(message), "{command:?}: {errors}");
}

pub fn json_rows(text: &str) -> Vec<Value> {
    let parse = |line| serde_json::from_str(line).unwrap();
    text.lines().map(parse).collect()
}

/// A row without the name of where it came from.
pub fn without_file(mut row: Value) -> Value {
    row["file"].take();
    row
}

pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "waited in vain until: {what}");
        thread::sleep(Duration::from_millis(50));
    }
}
