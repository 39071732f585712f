#[path = "../plugin/llvm.rs"]
mod llvm;

use std::env;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

/// A header that exists only for a compiler that has loaded the overlay. Its name is the message.
const WITNESS: &str = "/cudaxform-needs-a-local-dynamically-linked-compiler.h";

fn main() {
    let llvm = llvm::Llvm::find();
    println!("cargo::rustc-env=CUDAXFORM_LLVM={}", llvm.major);
    println!("cargo::rustc-env=CUDAXFORM_LLVM_BIN={}", llvm.directory("--bindir").display());

    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    build_overlay(&out);

    // `cargo install` keeps only the command. Cargo marks the checkouts that it makes for that.
    let stands_alone = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../.cargo-ok").exists()
        || env::var_os("CARGO_FEATURE_CARRY_PLUGIN").is_some();
    let plugin = if stands_alone { build_plugin(&out) } else { Vec::new() };
    let mut hasher = DefaultHasher::new();
    hasher.write(&plugin);
    println!("cargo::rustc-env=CUDAXFORM_CARRIED_HASH={:016x}", hasher.finish());
    std::fs::write(out.join("carried.so"), plugin).expect("OUT_DIR is writable");
}

fn build_overlay(out: &Path) {
    const SOURCE: &str = "src/launcher/overlay.c";
    println!("cargo::rerun-if-changed={SOURCE}");
    println!("cargo::rustc-env=CUDAXFORM_WITNESS={WITNESS}");
    let mut compiler = cc::Build::new().opt_level(2).debug(false).get_compiler().to_command();
    compiler
        .args(["-shared", "-s", "-Wno-unused-parameter", "-fno-delete-null-pointer-checks"])
        // A program's own `open` or `stat` must not come between the overlay's functions.
        .args(["-Wl,-Bsymbolic", &format!("-DWITNESS=\"{WITNESS}\""), SOURCE, "-ldl", "-o"])
        .arg(out.join("overlay.so"));
    run(&mut compiler);
}

fn build_plugin(out: &Path) -> Vec<u8> {
    for input in ["..", "../../cpp", "../../Cargo.lock"] {
        println!("cargo::rerun-if-changed={input}");
    }
    // The outer build holds the lock on its own directory.
    let target = out.ancestors().nth(3).unwrap_or(out).join("carried");
    let profile = env::var("PROFILE").expect("cargo sets PROFILE");
    let mut cargo = Command::new(env::var_os("CARGO").expect("cargo sets CARGO"));
    cargo
        .args(["build", "--locked", "--package", "cudaxform-plugin", "--target-dir"])
        .arg(&target)
        .args((profile == "release").then_some("--release"))
        .env_remove("CARGO_BUILD_TARGET")
        .stdout(std::io::stderr());
    run(&mut cargo);
    std::fs::read(target.join(profile).join("libcudaxform.so")).expect("cargo built the plugin")
}

fn run(command: &mut Command) {
    if !command.status().is_ok_and(|status| status.success()) {
        eprintln!("{command:?} failed");
        std::process::exit(1)
    }
}
