//! Runs every file in tests/fixtures, or those whose name has the text in `CUDAXFORM_FIXTURE`.

use camino::Utf8PathBuf;
use cudaxform_driver::map_in_order;
use cudaxform_tests::checkout;
use cudaxform_tests::fixture::Fixture;
use std::convert::Infallible;

#[test]
fn every_fixture_holds() {
    let expected = std::env::var("CUDAXFORM_FIXTURE").unwrap_or_default();
    let entries = checkout().join("tests/fixtures").read_dir_utf8().unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().into_path()).collect();
    paths.retain(|path| expected.split(',').any(|part| path.file_name().unwrap().contains(part)));
    paths.sort();
    assert!(!paths.is_empty(), "no fixture is named `{expected}`");
    let check =
        |path: &Utf8PathBuf| std::panic::catch_unwind(|| Fixture::read(path).check()).is_ok();
    let thread_count = std::thread::available_parallelism().unwrap().get();
    let mut failed = Vec::new();
    let Ok(()) = map_in_order(
        &paths,
        &Vec::from_iter(0..paths.len()),
        thread_count,
        &check,
        |path, is_ok| {
            failed.extend((!is_ok).then(|| path.clone()));
            Ok::<_, Infallible>(())
        },
    );
    assert!(failed.is_empty(), "failed: {failed:#?}");
}
