//! The option syntax of gcc and clang.

use crate::Error;
use crate::argument::{OtherArgument, Role};
use crate::options_file::Words;
use crate::preprocessor_options::{self, Unwrapped};

/// Options whose value is the rest of the word, or else the next word.
#[rustfmt::skip]
const JOINED_OR_SEPARATE: &[&str] = &[
    "-D", "-U", "-I", "-L", "-l", "-o", "-x", "-MF", "-MT", "-MQ", "-MJ", "-include", "-imacros",
    "-isystem", "-iquote", "-idirafter", "-isysroot",
];

/// Options whose value is the next word. Left unknown, that word might pass for an option or a source.
#[rustfmt::skip]
const SEPARATE: &[&str] = &[
    "-A", "-B", "-F", "-T", "-e", "-u", "-z", "-arch", "-aux-info", "-cxx-isystem", "-dumpbase",
    "-dumpbase-ext", "-dumpdir", "-framework", "-iframework", "-imultilib", "-include-pch",
    "-iprefix", "-isystem-after", "-ivfsoverlay", "-iwithprefix", "-iwithprefixbefore", "-mllvm",
    "-resource-dir", "-serialize-diagnostics", "-wrapper", "--config", "--param",
    "--serialize-diagnostics",
];

/// Other spellings, whose value follows `=` or is the next word.
const ALIASES: &[(&str, &str)] = &[
    ("--define-macro", "-D"),
    ("--undefine-macro", "-U"),
    ("--include-directory", "-I"),
    ("--include-directory-after", "-idirafter"),
    ("--include", "-include"),
    ("--imacros", "-imacros"),
    ("--output", "-o"),
    ("--language", "-x"),
    ("--std", "-std"),
    ("-std", "-std"),
    ("--sysroot", "--sysroot"),
    ("--target", "--target"),
    ("-target", "--target"),
    ("--gcc-toolchain", "--gcc-toolchain"),
    ("--gcc-install-dir", "--gcc-install-dir"),
    ("--cuda-path", "--cuda-path"),
    ("--cuda-gpu-arch", "--offload-arch"),
    ("--offload-arch", "--offload-arch"),
    ("--no-cuda-gpu-arch", "--no-offload-arch"),
    ("--no-offload-arch", "--no-offload-arch"),
];

pub(crate) fn read(mut words: Words) -> Result<Vec<Role>, Error> {
    let mut roles = Vec::new();
    while let Some(word) = words.next_argument()? {
        match preprocessor_options::unwrap_options(&word, &mut words)? {
            Some(Unwrapped { options, other_items }) => {
                roles.extend(other_items.into_iter().map(|item| {
                    let spelling = vec!["-Xpreprocessor".to_owned(), item.clone()];
                    Role::of_option("-Xpreprocessor", Some(item), spelling)
                }));
                words.splice(options);
            }
            None => roles.push(read_argument(word, &mut words)?),
        }
    }
    Ok(roles)
}

/// Reads the argument that starts with `word`. Inputs are left for the caller to classify.
pub(crate) fn read_argument(word: String, words: &mut Words) -> Result<Role, Error> {
    Ok(match split_option(&word) {
        None if word.starts_with('-') => Role::of_option(&word, None, vec![word.clone()]),
        None => Role::verbatim(word),
        Some((name, Some(value))) => Role::of_option(name, Some(value.into()), vec![word.clone()]),
        Some((name, None)) => {
            let value = words.value_of(&word)?;
            Role::of_option(name, Some(value.clone()), vec![word.clone(), value])
        }
    })
}

pub(crate) fn takes_next_word(word: &str) -> bool {
    matches!(split_option(word), Some((_, None)))
}

/// The header in `-Xclang -include -Xclang HEADER`, which is how CMake precompiles headers.
pub(crate) fn precompiled_header<'a>(
    previous: &OtherArgument,
    current: &'a OtherArgument,
) -> Option<&'a str> {
    let follows_include = previous.name == "-Xclang" && previous.value() == Some("-include");
    current.value().filter(|_| follows_include && current.name == "-Xclang")
}

/// The name of an option that takes a value, and the value if it is in the same word.
fn split_option(word: &str) -> Option<(&str, Option<&str>)> {
    if !word.starts_with('-') {
        return None;
    }
    // -Xclang, -Xlinker, -Xarch_device, -Xcuda-ptxas and so on.
    let passes_next_word_on = word.starts_with("-X") && word.len() > 2 && !word.contains('=');
    if passes_next_word_on || SEPARATE.contains(&word) {
        return Some((word, None));
    }
    let (spelling, value) = word.split_once('=').map_or((word, None), |(s, v)| (s, Some(v)));
    if let Some((_, name)) = ALIASES.iter().find(|(alias, _)| *alias == spelling) {
        return Some((name, value));
    }
    JOINED_OR_SEPARATE.iter().find_map(|&name| {
        let value = word.strip_prefix(name)?;
        Some((name, Some(value).filter(|value| !value.is_empty())))
    })
}
