//! Replacing files that running programs may be using.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use super::Failure;

/// Renames a finished file into place, so that a process that has the old one mapped keeps it.
pub fn replace_file(path: &Path, bytes: &[u8], mode: u32) -> Result<(), Failure> {
    let write = || -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(make_parent(path)?)?;
        file.write_all(bytes)?;
        file.as_file().set_permissions(fs::Permissions::from_mode(mode))?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(|error| cannot_write(path, &error))
}

/// Makes `path` a symbolic link to `target`, with no moment at which it is missing.
pub fn replace_link(path: &Path, target: impl AsRef<Path>) -> Result<(), Failure> {
    let write = || -> io::Result<()> {
        tempfile::Builder::new().make_in(make_parent(path)?, |draft| symlink(&target, draft))?.persist(path)?;
        Ok(())
    };
    write().map_err(|error| cannot_write(path, &error))
}

fn make_parent(path: &Path) -> io::Result<&Path> {
    let folder = path.parent().expect("a file in a folder");
    fs::create_dir_all(folder)?;
    Ok(folder)
}

pub fn cannot_write(path: &Path, error: &io::Error) -> Failure {
    format!("cannot write {}: {error}", path.display()).into()
}
