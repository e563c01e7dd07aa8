//! Downloads one file into Hugging Face's cache, where `snapshots/COMMIT/NAME` links to `blobs/ETAG`.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use hub_client::StatusCode;
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use sha2::{Digest, Sha256};
use tower::BoxError;

use super::hub::{Hub, HubFile, with_causes};

/// For a file whose size the hub does not state. The largest supported models have 6 GB.
const MAX_BYTES: u64 = 16 << 30;

/// The file appears in `snapshot` only once it is whole. An interrupted download is resumed.
pub(super) async fn download(hub: &Hub, file: &HubFile, snapshot: &Path) -> Result<(), BoxError> {
    let link = snapshot.join(file.name);
    if is_whole(&link, file) {
        return Ok(());
    }
    let blobs = Path::new("../../blobs");
    let in_cache = |error: io::Error| format!("{}: {error}", snapshot.display());
    fs::create_dir_all(snapshot).map_err(in_cache)?;
    fs::create_dir_all(snapshot.join(blobs)).map_err(in_cache)?;
    let target = blobs.join(&file.etag);
    let blob = snapshot.join(&target);

    // Replicas that share a cache may pull at the same time.
    let lock = File::create(blob.with_extension("lock")).map_err(in_cache)?;
    lock.lock().map_err(in_cache)?;
    if is_whole(&link, file) {
        return Ok(());
    }
    if !is_whole(&blob, file) {
        let partial = blob.with_extension("partial");
        fetch(hub, file, &partial).await?;
        fs::rename(&partial, &blob)?;
    }
    // It may be a link to a blob that was deleted.
    let _ = fs::remove_file(&link);
    #[cfg(unix)]
    std::os::unix::fs::symlink(&target, &link)?;
    #[cfg(not(unix))]
    fs::rename(&blob, &link)?;
    Ok(())
}

fn is_whole(path: &Path, file: &HubFile) -> bool {
    let found = path.metadata();
    found.is_ok_and(|found| file.size.is_none_or(|size| size == found.len()))
}

async fn fetch(hub: &Hub, file: &HubFile, path: &Path) -> Result<(), BoxError> {
    let name = file.name;
    let mut partial = File::options()
        .create(true)
        .read(true)
        .append(true)
        .open(path)?;
    let mut length = partial.metadata()?.len();
    if file.size.is_none_or(|size| length >= size) {
        length = 0;
    }
    let mut response = hub.get(file, length).await?;
    if response.status() != StatusCode::PARTIAL_CONTENT {
        length = 0;
    }
    partial.set_len(length)?;

    let mut progress = Progress::new(file, length)?;
    let interrupted = |cause: String| {
        format!("the download of {name} broke off ({cause}); pull again to resume it")
    };
    while let Some(chunk) = response
        .chunk()
        .await
        .map_err(|error| interrupted(with_causes(error)))?
    {
        length += chunk.len() as u64;
        if length > file.size.unwrap_or(MAX_BYTES) {
            fs::remove_file(path)?;
            return Err(format!("{name} is longer than the hub said").into());
        }
        partial
            .write_all(&chunk)
            .map_err(|error| format!("{}: {error}", path.display()))?;
        progress.show(length);
    }
    if file.size.is_some_and(|size| length < size) {
        return Err(interrupted(format!("after {length} bytes")).into());
    }
    if let Some(expected) = &file.sha256
        && !sha256(&mut partial)?.eq_ignore_ascii_case(expected)
    {
        fs::remove_file(path)?;
        return Err(
            format!("{name} does not have the checksum that the hub states; pull again").into(),
        );
    }
    partial.sync_all()?;
    progress.bar.finish();
    Ok(())
}

fn sha256(file: &mut File) -> io::Result<String> {
    file.rewind()?;
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; 1 << 16];
    loop {
        match file.read(&mut buffer)? {
            0 => break,
            length => hasher.update(&buffer[..length]),
        }
    }
    Ok(hasher
        .finalize()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect())
}

/// A bar on a terminal. A log gets a line for each quarter of a file.
struct Progress {
    bar: ProgressBar,
    name: &'static str,
    size: u64,
    logged_quarters: u64,
}

impl Progress {
    fn new(file: &HubFile, start: u64) -> Result<Self, BoxError> {
        let size = file.size.unwrap_or_default();
        let style = ProgressStyle::with_template(
            "{msg:22} {wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta}",
        )?;
        Ok(Self {
            bar: ProgressBar::new(size)
                .with_style(style)
                .with_message(file.name)
                .with_position(start),
            name: file.name,
            size,
            logged_quarters: 0,
        })
    }

    fn show(&mut self, length: u64) {
        self.bar.set_position(length);
        let quarters = (length * 4).checked_div(self.size).unwrap_or(0);
        if self.bar.is_hidden() && quarters > self.logged_quarters {
            self.logged_quarters = quarters;
            let _ = writeln!(
                io::stderr(),
                "{}: {}% of {}",
                self.name,
                quarters * 25,
                HumanBytes(self.size)
            );
        }
    }
}
