//! Shares one analysis between the passes of a compile.
//!
//! The driver starts a process for each GPU architecture and one for the host. The first does the
//! work and shows the messages; the others take its text from a file. The host pass is usually the
//! last and removes that file. Otherwise the next compile does.

use crate::bridge::{Level, Pass, Response};
use camino::Utf8PathBuf;
use cudaxform_driver::{Cache, create_private_directory};

pub fn once_for_all_passes(pass: &Pass, work: impl FnOnce() -> Response) -> Response {
    let Some((relay, driver)) = open_relay_directory().zip(driver()) else { return work() };
    let path = relay.directory.join(&driver).with_added_extension(
        &blake3::hash(format!("{:?}{}", pass.options, pass.source).as_bytes()).to_hex()[..16],
    );
    let lock = relay.lock(&path.with_added_extension("held"));
    let relayed = Cache::get(&path);
    let is_last = relayed.is_some() && !pass.device;
    let response = relayed.unwrap_or_else(|| {
        let mut response = work();
        let messages = std::mem::take(&mut response.messages);
        // After an error the driver stops, unless it runs passes at once; then each must fail.
        if messages.iter().all(|message| message.level != Level::Error) {
            relay.put(&path, &response);
        }
        Response { messages, ..response }
    });
    drop(lock);
    for entry in relay.directory.read_dir_utf8().into_iter().flatten().flatten() {
        let pid = entry.file_name().split('-').next().filter(|pid| pid.parse::<u32>().is_ok());
        let is_own = is_last && entry.path().as_str().starts_with(path.as_str());
        if is_own
            || pid.is_some_and(|pid| {
                process(pid).is_none_or(|alive| !entry.file_name().starts_with(&alive))
            })
        {
            let _ = std::fs::remove_file(entry.path());
        }
    }
    response
}

fn open_relay_directory() -> Option<Cache> {
    let temporary = Utf8PathBuf::try_from(std::env::temp_dir()).ok()?;
    let directory =
        temporary.join(format!("cudaxform-passes-{}", rustix::process::geteuid().as_raw()));
    create_private_directory(&directory).ok().map(|()| Cache { directory })
}

/// Names the driver that started this pass; None if it runs its only pass itself.
fn driver() -> Option<String> {
    std::env::args_os().nth(1).filter(|first| first == "-cc1")?;
    let parent = std::os::unix::process::parent_id();
    // Any other parent may outlive the compile, and start another after the file has changed.
    let program = |pid: u32| std::fs::read_link(format!("/proc/{pid}/exe")).ok();
    (program(parent)? == program(std::process::id())?).then(|| process(&parent.to_string()))?
}

/// A process's id with its start time, since ids are used again.
fn process(pid: &str) -> Option<String> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    Some(format!("{pid}-{}", status.rsplit_once(") ")?.1.split(' ').nth(19)?))
}
