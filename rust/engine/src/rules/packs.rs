//! The built-in rule files.

use super::Rules;
use super::file::RuleFile;
use camino::Utf8Path;

pub struct Pack {
    pub name: &'static str,
    pub text: &'static str,
}

impl Pack {
    /// The pack under the settings of its first test, which gives those that have no default.
    pub fn load(&self) -> Rules {
        let file: RuleFile = toml::from_str(self.text).expect("the tests read every pack");
        let with = file
            .rules
            .iter()
            .flat_map(|rule| &rule.tests)
            .next()
            .map(|test| test.get_ref().with.clone());
        let name = format!("builtin:{}", self.name);
        let no_files = &mut |_: &Utf8Path, _| Err(std::io::ErrorKind::NotFound.into());
        Rules::load(name.as_str().into(), &with.unwrap_or_default(), no_files)
            .expect("the tests load every pack")
    }
}

macro_rules! packs {
    ($($name:literal),*) => {
        &[$(Pack { name: $name, text: include_str!(concat!("../../packs/", $name, ".toml")) }),*]
    };
}

pub const PACKS: &[Pack] = packs![
    "audit",
    "check-calls",
    "check-common",
    "check-launches",
    "cuda13",
    "cuda13-headers",
    "cuda13-libraries",
    "cuda13-removed",
    "cuda13-tables",
    "grid-common",
    "grid-slice",
    "grid-stride",
    "hip",
    "hip-arithmetic",
    "hip-calls",
    "hip-common",
    "hip-device",
    "hip-single-source",
    "hip-tables",
    "hip-unconverted",
    "hip-vectors",
    "hip-warp",
    "hoist-constants",
    "index64",
    "launch-ex",
    "launcher",
    "nvtx",
    "single-precision",
    "streams",
    "textures",
    "torch",
    "warp-sync"
];
