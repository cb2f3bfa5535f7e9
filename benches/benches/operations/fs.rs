use super::rt::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};
use super::rt::{self, fs::*};
use std::path::PathBuf;
use tempfile::TempDir;

/// A folder, and the path of its one file of 4 KiB.
fn scratch() -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("file");
    std::fs::write(&path, [b'x'; 4096]).unwrap();
    (folder, path)
}

operations! { count;
    "fs/read": [let (folder, path) = scratch();] each => read(&path).await.unwrap();
    "fs/read, contended": [let (folder, path) = scratch();] crowd(path) => read(&path).await.unwrap();
    "fs/read_to_string": [let (folder, path) = scratch();] each => read_to_string(&path).await.unwrap();
    "fs/write, remove_file": [let (folder, path) = scratch();]
        each => (remove_file(&path).await.unwrap(), write(&path, [1; 4096]).await.unwrap());
    "fs/metadata": [let (folder, path) = scratch();] each => metadata(&path).await.unwrap();
    "fs/try_exists": [let (folder, path) = scratch();] each => try_exists(&path).await.unwrap();
    "fs/canonicalize": [let (folder, path) = scratch();] each => canonicalize(&path).await.unwrap();
    "fs/rename": [let (folder, path) = scratch(); let other = path.with_extension("2");]
        each => (rename(&path, &other).await.unwrap(), rename(&other, &path).await.unwrap());
    "fs/copy": [let (folder, path) = scratch(); let other = path.with_extension("2");]
        each => (copy(&path, &other).await.unwrap(), remove_file(&other).await.unwrap());
    "fs/create_dir, remove_dir": [let (folder, path) = scratch(); let other = path.with_extension("2");]
        each => (create_dir(&other).await.unwrap(), remove_dir(&other).await.unwrap());
    "fs/read_dir": [let (folder, path) = scratch();] each => {
        let mut entries = read_dir(folder.path()).await.unwrap();
        while entries.next_entry().await.unwrap().is_some() {}
    };
    "fs/File::open": [let (folder, path) = scratch();] each => File::open(&path).await.unwrap();
    "fs/File, rewind and read": [let ((folder, path), mut buf) = (scratch(), [0; 4096]); let mut file = File::open(&path).await.unwrap();]
        each => (file.rewind().await.unwrap(), file.read_exact(&mut buf).await.unwrap());
    "fs/File, write": [let (folder, path) = scratch(); let mut file = File::create(&path).await.unwrap();]
        each => file.write_all(&[1; 64]).await.unwrap();
    "fs/File, write and flush": [let (folder, path) = scratch(); let mut file = File::create(&path).await.unwrap();]
        each => (file.write_all(&[1; 64]).await.unwrap(), file.flush().await.unwrap());
    "fs/File, metadata": [let (folder, path) = scratch(); let file = File::open(&path).await.unwrap();]
        each => file.metadata().await.unwrap();
}
