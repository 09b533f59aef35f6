//! Files that appear whole, and files that grow.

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

mod stream {
    use std::fs;
    use std::io::Write;
    use std::path::Path;

    use whichcca_table::{Earlier, StreamFile};

    fn start(path: &Path, earlier: Earlier, header: &str) -> StreamFile {
        let mut stream = StreamFile::open(path, earlier).unwrap();
        send(&mut stream, header);
        stream
    }

    fn send(stream: &mut StreamFile, text: &str) {
        stream.write_all(text.as_bytes()).unwrap();
        stream.flush().unwrap();
    }

    #[test]
    fn a_rotated_or_emptied_file_starts_again_with_its_header() {
        let folder = tempfile::tempdir().unwrap();
        let [path, rotated] = ["log", "log.1"].map(|name| folder.path().join(name));
        let mut stream = start(&path, Earlier::Continue, "a\n");
        send(&mut stream, "1\n");
        fs::rename(&path, &rotated).unwrap();
        send(&mut stream, "2\n");
        assert_eq!(fs::read_to_string(rotated).unwrap(), "a\n1\n");
        assert_eq!(fs::read_to_string(&path).unwrap(), "a\n2\n");
        fs::write(&path, "").unwrap();
        send(&mut stream, "3\n");
        assert_eq!(fs::read_to_string(path).unwrap(), "a\n3\n");
    }

    #[test]
    fn an_earlier_file_is_continued_or_set_aside_and_never_lost() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        fs::write(&path, "a\ntorn").unwrap();
        send(&mut start(&path, Earlier::Continue, "a\n"), "1\n");
        send(&mut start(&path, Earlier::Continue, "b\n"), "2\n");
        send(&mut start(&path, Earlier::SetAside, "b\n"), "3\n");
        let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
        assert_eq!(
            ["log.1", "log.2", "log"].map(read),
            ["a\ntorn\n1\n", "b\n2\n", "b\n3\n"]
        );
    }
}
