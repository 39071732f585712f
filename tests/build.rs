//! Tells the tests where Cargo puts the product: Cargo has no variable for that directory.

use std::path::Path;

fn main() {
    let output_directory = std::env::var("OUT_DIR").expect("cargo sets OUT_DIR");
    let profile_directory = (Path::new(&output_directory).ancestors())
        .find(|directory| directory.ends_with("build"))
        .and_then(Path::parent)
        .expect("OUT_DIR is under PROFILE/build");
    println!("cargo::rustc-env=CUDAXFORM_PROFILE_DIRECTORY={}", profile_directory.display());
    println!("cargo::rerun-if-changed=build.rs");
}
