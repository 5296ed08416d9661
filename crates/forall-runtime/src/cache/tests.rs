use std::fs;
use std::time::{Duration, SystemTime};

use tempfile::TempDir;

use super::{Cache, Key, LEAST_ENTRY_BYTES, MOST_BYTES, SHARDS};

fn with_an_entry() -> (TempDir, Cache, Key) {
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::new(folder.path().join("new/folder"), MOST_BYTES);
    let key = Key::of(1);
    assert!(cache.read(key).is_none());
    cache.write(key, &[b"first", b"", b"third"]);
    assert!(cache.read(key).is_some());
    (folder, cache, key)
}

#[test]
fn an_entry_has_its_parts() {
    let (_folder, cache, key) = with_an_entry();
    let entry = cache.read(key).unwrap();
    assert_eq!([0, 1, 2, 3].map(|k| entry.text(k)), [Some("first"), Some(""), Some("third"), None]);
}

#[test]
fn an_entry_that_is_cut_off_damaged_or_misplaced_is_a_miss() {
    let (_folder, cache, key) = with_an_entry();
    let bytes = fs::read(cache.path(key)).unwrap();
    for at in 0..bytes.len() {
        let mut damaged = bytes.clone();
        damaged[at] ^= 1;
        for spoilt in [&bytes[..at], &damaged] {
            fs::write(cache.path(key), spoilt).unwrap();
            assert!(cache.read(key).is_none(), "byte {at}");
        }
    }
    cache.write(Key::of(2), &[b"other"]);
    fs::copy(cache.path(Key::of(2)), cache.path(key)).unwrap();
    assert!(cache.read(key).is_none());
    cache.write(key, &[b"mended"]);
    assert_eq!(cache.read(key).unwrap().text(0), Some("mended"));
}

#[test]
fn the_size_is_bounded_and_what_is_used_stays() {
    let folder = tempfile::tempdir().unwrap();
    let most_bytes = SHARDS * 4 * LEAST_ENTRY_BYTES;
    let cache = Cache::new(folder.path().to_owned(), most_bytes);
    let used = Key::of("used");
    fs::write(folder.path().join("notes"), "not the cache's").unwrap();
    cache.write(used, &[b"used"]);
    let age = |key, hours: u64| {
        let file = fs::File::options().write(true).open(cache.path(key)).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(3600 * hours)).unwrap();
    };
    for number in 0..300 {
        age(used, 3);
        assert!(cache.read(used).is_some());
        cache.write(Key::of(number), &[&vec![0; 200 * number]]);
        age(Key::of(number), 2);
    }
    cache.write(Key::of("huge"), &[&vec![0; most_bytes as usize]]);
    let shards =
        fs::read_dir(folder.path()).unwrap().flat_map(|shard| fs::read_dir(shard.unwrap().path()));
    let bytes: u64 = shards.flatten().map(|file| file.unwrap().metadata().unwrap().len()).sum();
    assert!(most_bytes / 4 < bytes && bytes <= most_bytes, "{bytes}");
    assert!(folder.path().join("notes").exists());
}

#[cfg(unix)]
#[test]
fn nothing_is_read_that_another_user_can_write() {
    use std::os::unix::fs::{PermissionsExt, chown, symlink};
    let (folder, cache, key) = with_an_entry();
    for (path, private) in [(cache.path(key), 0o600), (cache.shard(key), 0o700)] {
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, private);
        for others in [0o020, 0o002, 0] {
            fs::set_permissions(&path, fs::Permissions::from_mode(private | others)).unwrap();
            assert_eq!(cache.read(key).is_some(), others == 0);
        }
        let moved = folder.path().join("moved");
        fs::rename(&path, &moved).unwrap();
        symlink(&moved, &path).unwrap();
        assert!(cache.read(key).is_none());
        fs::remove_file(&path).and_then(|()| fs::rename(&moved, &path)).unwrap();
    }
    // Only root can give a file away. For any other user, root's own files are another's.
    match chown(cache.path(key), Some(4321), None) {
        Ok(()) => assert!(cache.read(key).is_none()),
        Err(_) => assert!(super::private::open("/etc/passwd".as_ref()).is_err()),
    }
}
