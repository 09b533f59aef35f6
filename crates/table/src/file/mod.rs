//! Output files that no interruption leaves in pieces.

mod atomic;
mod stream;
mod temporary;

pub use atomic::AtomicFile;
pub use stream::{Earlier, StreamFile};
pub use temporary::Temporary;

use std::path::Path;

/// Whether `path` can only be written to as it is: a device, a pipe, or a descriptor such as
/// `/dev/stdout`, whose opener would lose a regular file behind it if that were replaced.
fn is_irreplaceable(path: &Path) -> bool {
    path.metadata().is_ok_and(|it| !it.is_file())
        || ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"]
            .iter()
            .any(|prefix| path.starts_with(prefix))
}
