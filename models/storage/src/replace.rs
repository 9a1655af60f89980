//! The one way to write a file that must never be seen half written.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::StoreError;

/// Replaces or creates a file of ours in one step, so that a kill at any moment leaves the old one or the new.
///
/// The file keeps any symbolic link to it, its mode, and as far as we are allowed its owner and access list.
pub fn replace_file(path: &Path, bytes: &[u8]) -> Result<(), StoreError> {
    let replace = || {
        let path = real(path)?;
        let file = beside(&path)?;
        if let Ok(old) = path.metadata() {
            // Only root may give a file away, and only root needs to.
            let _ = copy_ownership(&path, &old, file.as_file());
            file.as_file().set_permissions(old.permissions())?;
        }
        finish(file, &path, bytes)
    };
    replace().map_err(unwritable(path))
}

/// A file of the user's that is about to be read and replaced. Other runs wait until this is dropped, so no edit
/// is made to content that is out of date.
pub struct FileEdit {
    path: PathBuf,
    _lock: File,
}

impl FileEdit {
    pub fn begin(path: &Path) -> Result<Self, StoreError> {
        let begin = || {
            let path = real(path)?;
            Ok(Self {
                _lock: lock_folder(path.parent().unwrap_or(&path))?,
                path,
            })
        };
        begin().map_err(unwritable(path))
    }

    /// As [`replace_file`], but it refuses a file that is not ours to write or would lose anything.
    pub fn commit(self, bytes: &[u8]) -> Result<(), StoreError> {
        let path = &self.path;
        let replace = || {
            let file = beside(path)?;
            if let Ok(old) = path.metadata() {
                if old.permissions().readonly() {
                    return Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only"));
                }
                #[cfg(unix)]
                if std::os::unix::fs::MetadataExt::nlink(&old) > 1 {
                    return Err(io::Error::other(
                        "it has a hard link, which would keep the old content",
                    ));
                }
                File::options().write(true).open(path)?;
                let lost =
                    |cause| io::Error::other(format!("it would lose its owner or its access list: {cause}"));
                copy_ownership(path, &old, file.as_file()).map_err(lost)?;
                file.as_file().set_permissions(old.permissions())?;
            }
            finish(file, path, bytes)
        };
        replace().map_err(unwritable(path))
    }
}

/// Waits for other runs that hold the folder. No file is made for the lock, so none of the user's is in the way.
pub fn lock_folder(folder: &Path) -> io::Result<File> {
    let mut options = File::options();
    // This is FILE_FLAG_BACKUP_SEMANTICS, without which Windows opens no folder.
    #[cfg(windows)]
    std::os::windows::fs::OpenOptionsExt::custom_flags(&mut options, 0x0200_0000);
    let lock = options.read(true).open(folder)?;
    // Windows and some network file systems cannot lock a folder. There, runs are not kept apart.
    let _ = lock.lock();
    Ok(lock)
}

fn unwritable(path: &Path) -> impl FnOnce(io::Error) -> StoreError {
    |cause| StoreError::Unwritable {
        path: path.into(),
        cause,
    }
}

fn real(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().or_else(|_| std::path::absolute(path))
}

fn beside(path: &Path) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    // A temporary file is private by default. This leaves a new file's mode to the umask.
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    builder
        .suffix(".partial")
        .tempfile_in(path.parent().unwrap_or(path))
}

/// The owner, the group and the extended attributes, among which are access lists.
#[cfg(unix)]
fn copy_ownership(path: &Path, old: &Metadata, new: &File) -> io::Result<()> {
    use std::os::unix::fs::{MetadataExt, fchown};

    use xattr::FileExt;

    // The folder may hand down an access list that the old file did not have.
    let _ = new.remove_xattr("system.posix_acl_access");
    // A file system without extended attributes has none to lose.
    for name in xattr::list(path).into_iter().flatten() {
        let value = xattr::get(path, &name)?.unwrap_or_default();
        if new.get_xattr(&name)?.as_ref() != Some(&value) {
            new.set_xattr(&name, &value)?;
        }
    }
    let made = new.metadata()?;
    if (made.uid(), made.gid()) != (old.uid(), old.gid()) {
        fchown(new, Some(old.uid()), Some(old.gid()))?;
    }
    Ok(())
}

#[cfg(not(unix))]
fn copy_ownership(_: &Path, _: &Metadata, _: &File) -> io::Result<()> {
    Ok(())
}

fn finish(mut file: NamedTempFile, path: &Path, bytes: &[u8]) -> io::Result<()> {
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(file.persist(path).map(drop)?)
}
