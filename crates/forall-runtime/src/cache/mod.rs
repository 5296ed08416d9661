//! The disk cache, which keeps what one process has compiled for the next.
//!
//! An entry is found by a digest of all that went into it, so it is never out of date, only unused.
//! Whatever goes wrong with the disk is a miss, and the caller compiles as if there were no cache.
//!
//! - An entry is written under another name and then renamed, so no reader sees half of one.
//! - It carries a checksum of its key and contents, so one that is cut off, damaged or misplaced is ignored.
//! - Entries are machine code, so nothing is read that another user could have written (`private`).
//! - They are spread over `SHARDS` folders. Each write drops its folder's least recently used entries
//!   to make room, which bounds the whole without a lock or an index.

mod entry;
mod private;
mod source;
#[cfg(test)]
mod tests;

use std::ffi::CStr;
use std::fs::{self, File};
use std::hash::Hash;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use forall_ir::text::{Import, Imports};
use xxhash_rust::xxh3::Xxh3;

pub use entry::Entry;
pub use source::Source;

const MOST_BYTES: u64 = 512 << 20;
const SHARDS: u64 = 16;
/// A smaller entry counts as this much, which keeps a folder short enough to list at each write.
const LEAST_ENTRY_BYTES: u64 = 32 << 10;
/// A hit marks its entry as used, unless that was done more recently than this.
const USE_RESOLUTION: Duration = Duration::from_secs(3600);

/// A digest of 128 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(u128);

impl Key {
    pub fn of(contents: impl Hash) -> Self {
        let mut hasher = Xxh3::new();
        contents.hash(&mut hasher);
        Self(hasher.digest128())
    }

    /// Of IR as text. Passes read the tables that it imports, but never look into the user's code.
    pub fn of_text(text: &str, imports: &Imports) -> Self {
        let tables = imports.all().iter().filter_map(|import| match import {
            Import::Table(table) => Some(table.bytes()),
            Import::Message(_) | Import::Host(_) | Import::Plain(_) => None,
        });
        Self::of((text, tables.collect::<Vec<_>>()))
    }
}

pub struct Cache {
    folder: PathBuf,
    shard_bytes: u64,
}

impl Cache {
    /// The one that `FORALL_CACHE` names, or else the user's own. `None` if it is turned off.
    pub fn get() -> Option<&'static Self> {
        static CACHE: LazyLock<Option<Cache>> = LazyLock::new(|| {
            let folder = match std::env::var_os("FORALL_CACHE").filter(|name| !name.is_empty()) {
                Some(name) if ["none", "off", "0"].iter().any(|off| name == *off) => return None,
                Some(name) => std::path::absolute(name).ok()?,
                None => dirs::cache_dir()?.join("forall"),
            };
            Some(Cache::new(folder, MOST_BYTES))
        });
        CACHE.as_ref()
    }

    fn new(folder: PathBuf, most_bytes: u64) -> Self {
        Self { folder, shard_bytes: most_bytes / SHARDS }
    }

    /// The folder may hold other things too, so the shards have telling names.
    fn shard(&self, key: Key) -> PathBuf {
        self.folder.join(format!("forall-{:x}", key.0 as u64 % SHARDS))
    }

    fn path(&self, key: Key) -> PathBuf {
        self.shard(key).join(format!("{:032x}", key.0))
    }

    pub fn read(&self, key: Key) -> Option<Entry> {
        let entry = self.try_read(key);
        tracing::debug!(target: "forall", hit = entry.is_ok(), problem = entry.as_ref().err().map(tracing::field::display), "cache read");
        entry.ok()
    }

    fn try_read(&self, key: Key) -> io::Result<Entry> {
        private::require_folder(&self.shard(key))?;
        let (file, metadata) = private::open(&self.path(key))?;
        if metadata.len() > self.shard_bytes {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(metadata.len() as usize)?;
        (&file).take(metadata.len()).read_to_end(&mut bytes)?;
        let entry = Entry::decode(key, bytes).ok_or(io::ErrorKind::InvalidData)?;
        if metadata.modified()?.elapsed().is_ok_and(|age| age > USE_RESOLUTION) {
            // On a read-only disk this fails, and nothing is dropped there either.
            // Windows changes the time only through a file that is open for writing.
            let file = if cfg!(windows) {
                File::options().write(true).open(self.path(key))
            } else {
                Ok(file)
            };
            let _ = file.and_then(|file| file.set_modified(SystemTime::now()));
        }
        Ok(entry)
    }

    pub fn write(&self, key: Key, parts: &[&[u8]]) {
        if let Err(problem) = self.try_write(key, &entry::encode(key, parts)) {
            tracing::debug!(target: "forall", %problem, "cache write failed");
        }
    }

    fn try_write(&self, key: Key, bytes: &[u8]) -> io::Result<()> {
        let len = bytes.len() as u64;
        let room = self.shard_bytes.checked_sub(len.max(LEAST_ENTRY_BYTES));
        let room = room.filter(|_| len <= largest_file()).ok_or(io::ErrorKind::FileTooLarge)?;
        let shard = self.shard(key);
        private::make_folder(&shard)?;
        trim(&shard, room)?;

        // The ranks of a job may be on several machines, so a process's number is not unique.
        let path = self.path(key);
        let draft =
            path.with_extension(format!("{:x}", fastrand::u64(..) ^ u64::from(std::process::id())));
        let mut file: File = private::create(&draft)?;
        let written = file.write_all(bytes);
        drop(file);
        written
            .and_then(|()| fs::rename(&draft, path))
            .inspect_err(|_| drop(fs::remove_file(&draft)))
    }
}

/// Drops the least recently used files until the rest take at most `room`. Drafts that a killed
/// process has left go the same way.
fn trim(shard: &Path, room: u64) -> io::Result<()> {
    let describe = |file: io::Result<fs::DirEntry>| {
        let file = file.ok()?;
        let metadata = file.metadata().ok()?;
        Some((metadata.modified().ok()?, metadata.len().max(LEAST_ENTRY_BYTES), file.path()))
    };
    let mut files: Vec<(SystemTime, u64, PathBuf)> =
        fs::read_dir(shard)?.filter_map(describe).collect();
    files.sort_unstable();
    let mut kept: u64 = 0;
    for (_, bytes, path) in files.iter().rev() {
        kept = kept.saturating_add(*bytes);
        if kept > room {
            // Another process may have been quicker.
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}

/// A write past `ulimit -f` would end the process with a signal.
#[cfg(unix)]
fn largest_file() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: it writes only to `limit`.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &raw mut limit) };
    #[allow(clippy::unnecessary_cast, reason = "its type differs between systems")]
    return limit.rlim_cur as u64;
}

#[cfg(not(unix))]
fn largest_file() -> u64 {
    u64::MAX
}

/// Passes fold `sin` and the like with the C library's, whose last bits differ between its versions.
pub fn c_library_version() -> Option<&'static CStr> {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it gives a constant string.
    return Some(unsafe { CStr::from_ptr(libc::gnu_get_libc_version()) });
    #[cfg(not(all(target_os = "linux", target_env = "gnu")))]
    None
}
