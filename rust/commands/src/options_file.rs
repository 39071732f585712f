//! The words of a command line, with those of its options files spliced in.

use std::fs;
use std::{io, vec};

use camino::{Utf8Path, Utf8PathBuf};

use crate::{Error, paths};

const MAX_FILES: usize = 1000;
const MAX_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Syntax {
    /// `@file`
    Gcc,
    /// `--options-file file`
    Nvcc,
}

pub(crate) struct Words<'a> {
    directory: &'a Utf8Path,
    /// The command line, then each options file that is being read.
    stack: Vec<Level>,
    files_read: usize,
    bytes_read: u64,
}

struct Level {
    file: Option<Utf8PathBuf>,
    words: vec::IntoIter<String>,
}

impl<'a> Words<'a> {
    pub(crate) fn new(directory: &'a Utf8Path, words: Vec<String>) -> Self {
        let stack = vec![Level { file: None, words: words.into_iter() }];
        Self { directory, stack, files_read: 0, bytes_read: 0 }
    }

    /// The next option or input, looking into `@file`.
    pub(crate) fn next_argument(&mut self) -> Result<Option<String>, Error> {
        while let Some(word) = self.next_word() {
            match word.strip_prefix('@') {
                Some(file) => self.splice_file(file, Syntax::Gcc)?,
                None => return Ok(Some(word)),
            }
        }
        Ok(None)
    }

    pub(crate) fn value_of(&mut self, option: &str) -> Result<String, Error> {
        self.next_word().ok_or_else(|| Error::MissingValue { option: option.to_owned() })
    }

    pub(crate) fn peek_word(&self) -> Option<&String> {
        self.stack.iter().rev().find_map(|level| level.words.as_slice().first())
    }

    /// Makes `words` the next ones.
    pub(crate) fn splice(&mut self, words: Vec<String>) {
        self.stack.push(Level { file: None, words: words.into_iter() });
    }

    /// Makes the words of a file the next ones. Nested files, too, start from the command's directory.
    pub(crate) fn splice_file(&mut self, name: &str, syntax: Syntax) -> Result<(), Error> {
        let path = paths::resolve(self.directory, name);
        if self.stack.iter().any(|level| level.file.as_ref() == Some(&path)) {
            return Err(Error::OptionsFileCycle { path });
        }
        // CMake writes the map of a file's C++ modules during the build.
        if path.extension() == Some("modmap") && !path.exists() {
            return Ok(());
        }
        let words = split(&self.read(&path)?, syntax).into_iter();
        self.stack.push(Level { file: Some(path), words });
        Ok(())
    }

    fn next_word(&mut self) -> Option<String> {
        // A level stays until a word past its end is wanted, so a file's last word is still in it.
        loop {
            if let Some(word) = self.stack.last_mut()?.words.next() {
                return Some(word);
            }
            self.stack.pop();
        }
    }

    fn read(&mut self, path: &Utf8Path) -> Result<String, Error> {
        let unreadable = |source| Error::UnreadableOptionsFile { path: path.to_owned(), source };
        let past = |limit| Err(Error::OptionsFileLimit { path: path.to_owned(), limit });
        let metadata = path.metadata().map_err(unreadable)?;
        // A pipe or a device might never end.
        if !metadata.is_file() {
            return Err(unreadable(io::Error::other("it is not a regular file")));
        }
        self.files_read += 1;
        self.bytes_read = self.bytes_read.saturating_add(metadata.len());
        if self.files_read > MAX_FILES {
            return past(format!("{MAX_FILES} readings"));
        }
        if self.bytes_read > MAX_BYTES {
            return past(format!("{} MiB", MAX_BYTES >> 20));
        }
        paths::decode(path, &fs::read(path).map_err(unreadable)?)
    }
}

/// Unlike in a shell, a backslash escapes anything anywhere, and `#` is an ordinary character.
fn split(text: &str, syntax: Syntax) -> Vec<String> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        let opens_quote = character == '"' || (character == '\'' && syntax == Syntax::Gcc);
        match character {
            '\\' => word.get_or_insert_default().extend(characters.next()),
            _ if quote == Some(character) => quote = None,
            _ if quote.is_none() && opens_quote => {
                quote = Some(character);
                word.get_or_insert_default();
            }
            _ if quote.is_none() && character.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    match syntax {
        Syntax::Gcc => words,
        Syntax::Nvcc => words.iter().map(|word| without_bare_quotes(word)).collect(),
    }
}

/// nvcc strips quotes a second time, so it takes `\\\"` in a file to put one in a macro.
fn without_bare_quotes(word: &str) -> String {
    let mut escaped = false;
    let keep = |&character: &char| {
        let kept = escaped || character != '"';
        escaped = !escaped && character == '\\';
        kept
    };
    word.chars().filter(keep).collect()
}
