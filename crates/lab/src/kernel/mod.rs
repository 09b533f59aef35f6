//! Builds the guest, a User-Mode Linux kernel, and keeps it in the user's cache folder.

mod edits;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, thread};

use anyhow::{Context, Result, ensure};

use crate::scenario::KernelName;

const CONFIG: &str = include_str!("guest.config");

/// Part of a cached kernel's name. Raise it when the configuration or the edits change.
const RECIPE: u32 = 1;

/// Each program that the build runs, and its Debian package.
const BUILD_TOOLS: [(&str, &str); 7] = [
    ("gcc", "gcc"),
    ("make", "make"),
    ("flex", "flex"),
    ("bison", "bison"),
    ("bc", "bc"),
    ("tar", "tar"),
    ("xz", "xz-utils"),
];

/// Where the kernel is, or will be once built.
pub(crate) fn cache_path(name: &KernelName) -> Result<PathBuf> {
    let cache = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .filter(|path| path.is_absolute());
    let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache")));
    let cache = cache.context("no cache folder: set XDG_CACHE_HOME")?;
    Ok(cache.join(format!("whichcca/kernels/linux-{name}-r{RECIPE}")))
}

/// The kernel's path. If the cache lacks it, this calls `announce` and builds it, which takes
/// minutes. `source` is a tree or a tar archive, by default Debian's, and is left untouched.
pub fn cached(
    name: &KernelName,
    source: Option<&Path>,
    announce: impl FnOnce(),
) -> Result<PathBuf> {
    let path = cache_path(name)?;
    if !path.exists() {
        announce();
        build(name, source).with_context(|| format!("cannot build the kernel {name}"))?;
    }
    Ok(path)
}

fn build(name: &KernelName, source: Option<&Path>) -> Result<()> {
    let package = format!("linux-source-{}", name.version);
    let debian = PathBuf::from(format!("/usr/src/{package}.tar.xz"));
    let path = env::var_os("PATH").unwrap_or_default();
    let absent = |tool| !env::split_paths(&path).any(|folder| folder.join(tool).exists());
    let mut missing: Vec<_> = BUILD_TOOLS
        .iter()
        .filter(|(tool, _)| absent(tool))
        .map(|t| t.1)
        .collect();
    if source.is_none() && !debian.exists() {
        missing.push(&package);
    }
    ensure!(
        missing.is_empty(),
        "packages are missing; on Debian: apt install {}",
        missing.join(" ")
    );
    let source = source.unwrap_or(&debian);
    let source = source
        .canonicalize()
        .with_context(|| format!("cannot read {}", source.display()))?;

    let target = cache_path(name)?;
    let cache = target.parent().context("the cache has no folder")?;
    fs::create_dir_all(cache).with_context(|| format!("cannot create {}", cache.display()))?;
    let scratch = tempfile::tempdir_in(cache)?;
    let _removed_on_interrupt = whichcca_table::Temporary::register(scratch.path());
    let tree = scratch.path();
    let log_path = cache.join(format!("linux-{name}.log"));
    let log = File::create(&log_path)?;
    let run = |command: &mut Command| {
        command.current_dir(tree).stdin(Stdio::null());
        let status = command
            .stdout(log.try_clone()?)
            .stderr(log.try_clone()?)
            .status()?;
        ensure!(
            status.success(),
            "{command:?} failed; see {}",
            log_path.display()
        );
        Ok(())
    };
    let make = |arguments: &[&str]| run(Command::new("make").arg("ARCH=um").args(arguments));

    if source.is_dir() {
        run(Command::new("cp").arg("-a").arg(source.join(".")).arg("."))?;
        make(&["mrproper"])?;
    } else {
        // Hundreds of megabytes of graphics registers that the guest never compiles.
        let exclude = "--exclude=*/drivers/gpu/drm/amd/include";
        run(Command::new("tar")
            .args(["--strip-components=1", exclude, "-xf"])
            .arg(&source))?;
    }
    prepare(tree, name).with_context(|| format!("cannot use {}", source.display()))?;
    make(&["KCONFIG_ALLCONFIG=guest.config", "allnoconfig"])?;
    make(&[&format!("-j{}", thread::available_parallelism()?), "linux"])?;
    Ok(fs::rename(tree.join("vmlinux"), target)?)
}

fn prepare(tree: &Path, name: &KernelName) -> Result<()> {
    let makefile = fs::read_to_string(tree.join("Makefile")).context("it has no Makefile")?;
    let numbers = ["VERSION = ", "PATCHLEVEL = ", "SUBLEVEL = "].map(|key| {
        makefile
            .lines()
            .find_map(|line| line.strip_prefix(key))
            .unwrap_or("?")
    });
    ensure!(
        name.version
            .split('.')
            .zip(numbers)
            .all(|(wanted, found)| wanted == found),
        "it is Linux {}, not {}",
        numbers.join("."),
        name.version
    );
    // User-Mode Linux fixes the tick rate at 100, and servers run at 250 or 1000.
    let hz = |rate| format!("config HZ\n\tint\n\tdefault {rate}\n");
    let (fixed, wanted) = (hz(100), hz(name.hz));
    for [file, old, new] in edits::all().chain([["arch/um/Kconfig", &fixed, &wanted]]) {
        let text = fs::read_to_string(tree.join(file)).with_context(|| file.to_owned())?;
        ensure!(
            text.matches(old).count() == 1,
            "{file} does not have `{old}` exactly once"
        );
        fs::write(tree.join(file), text.replace(old, new))?;
    }
    Ok(fs::write(tree.join("guest.config"), CONFIG)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_of_another_version_or_shape_is_refused() {
        let tree = tempfile::tempdir().unwrap();
        let refusal = |name: &str| {
            prepare(tree.path(), &name.parse().unwrap())
                .unwrap_err()
                .to_string()
        };
        assert_eq!(refusal("6.1-hz250"), "it has no Makefile");
        fs::write(
            tree.path().join("Makefile"),
            "VERSION = 6\nPATCHLEVEL = 12\nSUBLEVEL = 3\n",
        )
        .unwrap();
        assert_eq!(refusal("6.1-hz250"), "it is Linux 6.12.3, not 6.1");
        fs::create_dir_all(tree.path().join("net/ipv4")).unwrap();
        fs::write(tree.path().join("net/ipv4/tcp_input.c"), "").unwrap();
        assert!(refusal("6.12-hz250").starts_with("net/ipv4/tcp_input.c does not have"));
    }
}
