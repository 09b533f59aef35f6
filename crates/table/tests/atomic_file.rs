//! Output files appear whole or not at all.

use std::fs;
use std::io::Write;
use std::path::Path;

use whichcca_table::AtomicFile;

fn written(path: &Path) -> AtomicFile {
    let mut file = AtomicFile::create(path).unwrap();
    file.write_all(b"new").unwrap();
    file
}

#[test]
fn only_a_commit_replaces_the_target() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out");
    fs::write(&path, "old").unwrap();
    drop(written(&path));
    assert_eq!(fs::read(&path).unwrap(), b"old");
    written(&path).commit().unwrap();
    assert_eq!(fs::read(&path).unwrap(), b"new");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn a_new_file_has_ordinary_permissions() {
    let folder = tempfile::tempdir().unwrap();
    let paths = ["atomic", "plain"].map(|name| folder.path().join(name));
    written(&paths[0]).commit().unwrap();
    fs::write(&paths[1], "").unwrap();
    let [atomic, plain] = paths.map(|path| fs::metadata(path).unwrap().permissions());
    assert_eq!(atomic, plain);
}

#[cfg(unix)]
#[test]
fn a_link_is_followed_and_its_target_stays_private() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = tempfile::tempdir().unwrap();
    let [link, target] = ["link", "target"].map(|name| folder.path().join(name));
    fs::write(&target, "old").unwrap();
    fs::set_permissions(&target, fs::Permissions::from_mode(0o600)).unwrap();
    symlink(&target, &link).unwrap();
    written(&link).commit().unwrap();
    assert_eq!(fs::read(&target).unwrap(), b"new");
    assert_eq!(
        fs::metadata(&target).unwrap().permissions().mode() & 0o777,
        0o600
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_pipe_is_written_directly() {
    use std::os::fd::AsRawFd;

    let (reader, writer) = std::io::pipe().unwrap();
    written(format!("/dev/fd/{}", writer.as_raw_fd()).as_ref())
        .commit()
        .unwrap();
    drop(writer);
    assert_eq!(std::io::read_to_string(reader).unwrap(), "new");
}
