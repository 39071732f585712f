//! Finds the LLVM to build against. Shared by the build scripts of the plugin and the command.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::process::Command;

const SUPPORTED: RangeInclusive<u32> = 19..=22;

pub struct Llvm {
    config: String,
    pub major: u32,
}

impl Llvm {
    /// The LLVM that `LLVM_CONFIG` names, else the newest supported one that has clang's headers.
    pub fn find() -> Llvm {
        println!("cargo::rerun-if-env-changed=LLVM_CONFIG");
        let (oldest, newest) = SUPPORTED.into_inner();
        let found = match std::env::var("LLVM_CONFIG") {
            Ok(config) => Llvm::at(config),
            Err(_) => (SUPPORTED.rev().map(|major| format!("llvm-config-{major}")))
                .chain(["llvm-config".to_owned()])
                .find_map(|config| Llvm::at(config).ok())
                .ok_or_else(|| "no LLVM with clang's headers was found".to_owned()),
        };
        found.unwrap_or_else(|problem| {
            eprintln!(
                "{problem}.\ncudaxform needs clang {oldest} to {newest} with its development files. \
                 Run scripts/setup, or `apt install clang-N libclang-N-dev llvm-N-dev`, \
                 or set LLVM_CONFIG to the llvm-config of such an installation."
            );
            std::process::exit(1)
        })
    }

    fn at(config: String) -> Result<Llvm, String> {
        let version = ask(&config, "--version").ok_or(format!("`{config}` does not run"))?;
        let major = version.split('.').next().and_then(|major| major.parse().ok()).unwrap_or(0);
        let llvm = Llvm { config, major };
        if !SUPPORTED.contains(&major) {
            Err(format!("`{}` is LLVM {version}", llvm.config))
        } else if !llvm.directory("--includedir").join("clang/AST/Decl.h").exists() {
            Err(format!("LLVM {major} is installed without clang's headers"))
        } else {
            Ok(llvm)
        }
    }

    pub fn ask(&self, option: &str) -> String {
        ask(&self.config, option).unwrap_or_default()
    }

    pub fn directory(&self, option: &str) -> PathBuf {
        self.ask(option).into()
    }
}

fn ask(config: &str, option: &str) -> Option<String> {
    let output = Command::new(config).arg(option).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
