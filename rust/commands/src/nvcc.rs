//! The option syntax of nvcc.

use camino::Utf8Path;

use crate::argument::{Argument, Dependency, Role, SearchList};
use crate::launcher::is_identifier;
use crate::options_file::{Syntax, Words};
use crate::{Driver, Error, gcc};

#[derive(Clone, Copy, PartialEq)]
enum Takes {
    Nothing,
    Value,
}
use Takes::{Nothing, Value};

/// Long and short names of every option that takes a value, and of the switches that matter here.
const OPTIONS: &[(&str, &str, Takes)] = &[
    ("--Ofast-compile", "-Ofc", Value),
    ("--Werror", "-Werror", Value),
    ("--archive-options", "-Xarchive", Value),
    ("--archiver-binary", "-arbin", Value),
    ("--brief-diagnostics", "-brief-diag", Value),
    ("--cicc-options", "-Xcicc", Value),
    ("--compile", "-c", Nothing),
    ("--compiler-bindir", "-ccbin", Value),
    ("--compiler-options", "-Xcompiler", Value),
    ("--compress-mode", "-compress-mode", Value),
    ("--cudadevrt", "-cudadevrt", Value),
    ("--cudafe-options", "-Xcudafe", Value),
    ("--cudart", "-cudart", Value),
    ("--default-stream", "-default-stream", Value),
    ("--define-macro", "-D", Value),
    ("--dependency-drive-prefix", "-ddp", Value),
    ("--dependency-output", "-MF", Value),
    ("--dependency-target-name", "-MT", Value),
    ("--device-c", "-dc", Nothing),
    ("--device-debug", "-G", Nothing),
    ("--device-entity-has-hidden-visibility", "-device-entity-has-hidden-visibility", Value),
    ("--device-stack-protector", "-device-stack-protector", Value),
    ("--diag-error", "-diag-error", Value),
    ("--diag-suppress", "-diag-suppress", Value),
    ("--diag-warn", "-diag-warn", Value),
    ("--dlink-time-opt", "-dlto", Nothing),
    ("--dopt", "-dopt", Value),
    ("--drive-prefix", "-dp", Value),
    ("--entries", "-e", Value),
    ("--expt-extended-lambda", "-expt-extended-lambda", Nothing),
    ("--expt-relaxed-constexpr", "-expt-relaxed-constexpr", Nothing),
    ("--extended-lambda", "-extended-lambda", Nothing),
    ("--extensible-whole-program", "-ewp", Nothing),
    ("--fatbin-options", "-Xfatbin", Value),
    ("--fdevice-time-trace", "-fdevice-time-trace", Value),
    ("--fmad", "-fmad", Value),
    ("--frandom-seed", "-frandom-seed", Value),
    ("--ftemplate-backtrace-limit", "-ftemplate-backtrace-limit", Value),
    ("--ftemplate-depth", "-ftemplate-depth", Value),
    ("--ftz", "-ftz", Value),
    ("--generate-code", "-gencode", Value),
    ("--generate-dependencies", "-M", Nothing),
    ("--generate-dependencies-with-compile", "-MD", Nothing),
    ("--generate-dependency-targets", "-MP", Nothing),
    ("--generate-line-info", "-lineinfo", Nothing),
    ("--generate-nonsystem-dependencies", "-MM", Nothing),
    ("--generate-nonsystem-dependencies-with-compile", "-MMD", Nothing),
    ("--gpu-architecture", "-arch", Value),
    ("--gpu-code", "-code", Value),
    ("--host-linker-script", "-hls", Value),
    ("--include-path", "-I", Value),
    ("--input-drive-prefix", "-idp", Value),
    ("--jump-table-density", "-jtd", Value),
    ("--keep-dir", "-keep-dir", Value),
    ("--lib", "-lib", Nothing),
    ("--libdevice-directory", "-ldir", Value),
    ("--library", "-l", Value),
    ("--library-path", "-L", Value),
    ("--link", "-link", Nothing),
    ("--linker-options", "-Xlinker", Value),
    ("--lto", "-lto", Nothing),
    ("--ltoir", "-ltoir", Nothing),
    ("--machine", "-m", Value),
    ("--maxrregcount", "-maxrregcount", Value),
    ("--no-exceptions", "-noeh", Nothing),
    ("--nvasm-options", "-Xnvasm", Value),
    ("--nvdisasm-options", "-Xnvdisasm", Value),
    ("--nvlink-options", "-Xnvlink", Value),
    ("--objdir-as-tempdir", "-objtemp", Nothing),
    ("--optimization-info", "-opt-info", Value),
    ("--optimize", "-O", Value),
    ("--options-file", "-optf", Value),
    ("--optix-ir", "-optix-ir", Nothing),
    ("--output-directory", "-odir", Value),
    ("--output-file", "-o", Value),
    ("--pre-include", "-include", Value),
    ("--prec-div", "-prec-div", Value),
    ("--prec-sqrt", "-prec-sqrt", Value),
    ("--preprocess", "-E", Nothing),
    ("--ptxas-options", "-Xptxas", Value),
    ("--relocatable-device-code", "-rdc", Value),
    ("--run-args", "-run-args", Value),
    ("--sanitize", "-sanitize", Value),
    ("--split-compile", "-split-compile", Value),
    ("--split-compile-extended", "-split-compile-extended", Value),
    ("--static-global-template-stub", "-static-global-template-stub", Value),
    ("--std", "-std", Value),
    ("--system-include", "-isystem", Value),
    ("--target-directory", "-target-dir", Value),
    ("--threads", "-t", Value),
    ("--time", "-time", Value),
    ("--undefine-macro", "-U", Value),
    ("--version", "-V", Nothing),
    ("--x", "-x", Value),
];

/// Options whose value may follow the name with nothing between.
const JOINED: &[&str] = &["-D", "-U", "-I", "-L", "-l", "-O"];

/// `driver` is `Nvcc`, or `Unnamed` to accept clang's spellings as well.
pub(crate) fn read(
    directory: &Utf8Path,
    words: Vec<String>,
    driver: Driver,
) -> Result<Vec<Argument>, Error> {
    let words = Words::new(directory, words);
    let mut reader = Reader { directory, driver, words, host_words: vec![], arguments: vec![] };
    while let Some(word) = reader.words.next_argument()? {
        reader.read_argument(word)?;
    }
    reader.read_host_words()?;
    Ok(reader.arguments)
}

struct Reader<'a> {
    directory: &'a Utf8Path,
    driver: Driver,
    words: Words<'a>,
    /// Words of `-Xcompiler` that wait for more, as in `-Xcompiler -isystem -Xcompiler dir`.
    host_words: Vec<String>,
    arguments: Vec<Argument>,
}

impl Reader<'_> {
    fn read_argument(&mut self, word: String) -> Result<(), Error> {
        let Some((name, takes, joined)) = split_option(&word) else {
            return self.read_unknown(word);
        };
        let mut spelling = vec![word.clone()];
        let takes_value = self.driver == Driver::Nvcc
            || match &*word {
                // With no compiler named, these may be clang's, which take none.
                "-O" => false,
                "-Werror" => self.words.peek_word().is_some_and(|next| !next.starts_with('-')),
                _ => true,
            };
        let value = match (joined, takes) {
            (Some(value), _) => value.to_owned(),
            (None, Value) if takes_value => {
                let value = self.words.value_of(&word)?;
                spelling.push(value.clone());
                value
            }
            (None, _) => {
                self.arguments.push(Role::of_option(name, None, spelling).into());
                return Ok(());
            }
        };
        match name {
            "-optf" => self.read_options_files(&value)?,
            "-Xcompiler" => self.read_host_options(&value)?,
            "-D" | "-U" => {
                for item in self.macros(value) {
                    let spelling = vec![name.to_owned(), escape(&item)];
                    self.arguments.push(Role::of_option(name, Some(item), spelling).into());
                }
            }
            "-I" | "-isystem" | "-include" => {
                for path in split_paths(&value) {
                    let spelling = vec![name.to_owned(), path.clone()];
                    self.arguments.push(Role::of_option(name, Some(path), spelling).into());
                }
            }
            _ => self.arguments.push(Role::of_option(name, Some(value), spelling).into()),
        }
        Ok(())
    }

    /// An input, a switch of no interest, or an option that nvcc forwards to the host compiler.
    fn read_unknown(&mut self, word: String) -> Result<(), Error> {
        if word.starts_with("-Wp,") {
            self.host_words.push(word);
            return self.read_host_words();
        }
        // nvcc forwards single words only.
        let role = if self.driver == Driver::Nvcc && gcc::takes_next_word(&word) {
            Role::verbatim(word)
        } else {
            gcc::read_argument(word, &mut self.words)?
        };
        let for_host = role.as_other().is_none();
        self.arguments.push(Argument { role, for_host });
        Ok(())
    }

    fn read_options_files(&mut self, list: &str) -> Result<(), Error> {
        match &split_paths(list)[..] {
            [file] => self.words.splice_file(file, Syntax::Nvcc)?,
            // One at a time, so that a file is not taken to be nested in its neighbour.
            files => self.words.splice(files.iter().map(|f| format!("-optf=\"{f}\"")).collect()),
        }
        Ok(())
    }

    fn read_host_options(&mut self, list: &str) -> Result<(), Error> {
        // nvcc pastes the items into a command that a shell then splits.
        let text = split_list(list).join(" ");
        self.host_words.extend(shlex::split(&text).ok_or(Error::UnclosedQuote { text })?);
        if self.host_words.last().is_some_and(|word| gcc::takes_next_word(word)) {
            return Ok(());
        }
        self.read_host_words()
    }

    fn read_host_words(&mut self) -> Result<(), Error> {
        let roles = gcc::read(Words::new(self.directory, std::mem::take(&mut self.host_words)))?;
        self.arguments.extend(roles.into_iter().map(|role| Argument { role, for_host: true }));
        Ok(())
    }

    fn macros(&self, value: String) -> Vec<String> {
        let items = split_list(&value);
        let names_a_macro =
            |item: &String| item.split(['=', '(']).next().is_some_and(is_identifier);
        // With no compiler named, `-DSIZES=1,2` can only be meant as clang reads it.
        if self.driver == Driver::Unnamed && !items.iter().all(names_a_macro) {
            return vec![value];
        }
        items
    }
}

/// The words of `NVCC_APPEND_FLAGS` or `NVCC_PREPEND_FLAGS`. Unlike in a shell, quotes stay in
/// their word, and only double quotes protect spaces.
pub(crate) fn split_variable(text: String) -> Result<Vec<String>, Error> {
    let mut quoted = false;
    let words = text.split(|character: char| {
        quoted ^= character == '"';
        character.is_ascii_whitespace() && !quoted
    });
    let words = words.filter(|word| !word.is_empty()).map(str::to_owned).collect();
    if quoted { Err(Error::UnclosedQuote { text }) } else { Ok(words) }
}

/// An option's short name, what it takes, and its value if that is in the same word.
fn split_option(word: &str) -> Option<(&'static str, Takes, Option<&str>)> {
    if !word.starts_with('-') {
        return None;
    }
    let (spelling, value) = word.split_once('=').map_or((word, None), |(s, v)| (s, Some(v)));
    match OPTIONS.iter().find(|(long, short, _)| spelling == *long || spelling == *short) {
        Some(&(_, short, takes)) => Some((short, takes, value)),
        None => JOINED.iter().find_map(|&name| Some((name, Value, Some(word.strip_prefix(name)?)))),
    }
}

/// Splits at commas, but not within double quotes, which stay. A backslash escapes anything.
fn split_list(list: &str) -> Vec<String> {
    let mut items = Vec::new();
    let mut item = String::new();
    let mut quoted = false;
    let mut characters = list.chars();
    while let Some(character) = characters.next() {
        quoted ^= character == '"';
        match character {
            '\\' => item.extend(characters.next()),
            ',' if !quoted => items.push(std::mem::take(&mut item)),
            _ => item.push(character),
        }
    }
    items.push(item);
    items.retain(|item| !item.is_empty());
    items
}

/// In a list of paths, quotes only protect commas and a backslash is itself.
fn split_paths(list: &str) -> Vec<String> {
    let items = split_list(&list.replace('\\', r"\\"));
    items.iter().map(|item| item.replace('"', "")).filter(|path| !path.is_empty()).collect()
}

/// The inverse of `split_list` for one item.
fn escape(item: &str) -> String {
    item.replace('\\', r"\\").replace(',', r"\,").replace('"', "\\\"")
}

/// The words that give nvcc this argument.
pub(crate) fn write(argument: &Argument) -> Vec<String> {
    let mut words = argument.role.words();
    let only_the_host_knows = matches!(
        argument.role,
        Role::IncludeDir(SearchList::Quote | SearchList::After, _)
            | Role::Dependency(Dependency::QuotedTarget(_))
    );
    if argument.for_host || only_the_host_knows {
        // Quoting fails only on NUL, which no argument of a process can hold.
        let text = shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
        return vec!["-Xcompiler".to_owned(), escape(&text)];
    }
    if let Role::IncludeDir(_, path) | Role::ForcedInclude(path) = &argument.role
        && path.as_str().contains(',')
    {
        words[1] = format!("\"{path}\"");
    }
    words
}
