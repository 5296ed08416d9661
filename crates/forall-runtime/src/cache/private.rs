//! Files and folders that only this user can write.
//!
//! On Unix, the owner and the mode tell. Windows has neither, and there the cache relies on the
//! access list that its folder inherits, which is private under the user's profile.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

#[cfg(unix)]
fn is_private(metadata: &Metadata) -> bool {
    // SAFETY: it takes nothing and cannot fail.
    metadata.uid() == unsafe { libc::geteuid() } && metadata.mode() & 0o022 == 0
}

#[cfg(not(unix))]
fn is_private(_: &Metadata) -> bool {
    true
}

fn require(is_private: bool) -> io::Result<()> {
    let problem = "it is of the wrong kind, or another user can write it";
    is_private.then_some(()).ok_or_else(|| io::Error::new(io::ErrorKind::PermissionDenied, problem))
}

pub fn require_folder(path: &Path) -> io::Result<()> {
    let metadata = fs::symlink_metadata(path)?;
    require(metadata.is_dir() && is_private(&metadata))
}

pub fn make_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o700);
    builder.recursive(true).create(path)?;
    require_folder(path)
}

/// The test is made on the open file, so that nobody can swap it afterwards.
pub fn open(path: &Path) -> io::Result<(File, Metadata)> {
    let mut options = OpenOptions::new();
    // Opening a pipe would wait for a writer.
    #[cfg(unix)]
    options.custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    let file = options.read(true).open(path)?;
    let metadata = file.metadata()?;
    require(metadata.is_file() && is_private(&metadata)).map(|()| (file, metadata))
}

pub fn create(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    options.mode(0o600);
    options.write(true).create_new(true).open(path)
}
