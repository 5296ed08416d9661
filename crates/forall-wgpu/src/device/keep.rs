//! Leaves each shader that is compiled in the folder `FORALL_KEEP_SHADERS`, for other compilers to try.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use forall_ir::{Fault, FaultKind};

/// The file is named after its text, so many processes can share the folder.
pub fn keep(source: &str) -> Result<(), Fault> {
    let Some(folder) = std::env::var_os("FORALL_KEEP_SHADERS").filter(|folder| !folder.is_empty())
    else {
        return Ok(());
    };
    let mut hasher = DefaultHasher::new();
    source.hash(&mut hasher);
    let path = PathBuf::from(&folder).join(format!("{:016x}.wgsl", hasher.finish()));
    std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&path, source)).map_err(|error| {
        let message = format!("FORALL_KEEP_SHADERS: cannot write {}: {error}", path.display());
        Fault::new(FaultKind::Device, message)
    })
}
