//! What one argument of a compiler means, whichever way it was spelled.

use camino::Utf8PathBuf;

/// One argument, with its value. A comma list of nvcc's becomes one argument an item.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    pub role: Role,
    /// Whether nvcc only hands it to the host compiler, as with `-Xcompiler`.
    pub for_host: bool,
}

/// Paths are as they were written, so relative to the command's directory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    /// A C, C++ or CUDA file to compile.
    Source(Utf8PathBuf),
    IncludeDir(SearchList, Utf8PathBuf),
    /// `-include`. The compiler looks in its directory first, then along the include path.
    ForcedInclude(Utf8PathBuf),
    Output(Utf8PathBuf),
    Dependency(Dependency),
    Other(OtherArgument),
}

/// The part of the include path that a directory joins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SearchList {
    Quote,
    User,
    System,
    After,
}

/// An option about the list of files that a compilation read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Dependency {
    /// `-MD` or `-MMD`: write the list while compiling.
    WhileCompiling { system_headers: bool },
    /// `-M` or `-MM`: write the list and compile nothing.
    Only { system_headers: bool },
    /// `-MF`
    File(Utf8PathBuf),
    /// `-MT`
    Target(String),
    /// `-MQ`
    QuotedTarget(String),
    /// `-MP`
    PhonyTargets,
}

/// Any other option or input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OtherArgument {
    /// An option's short name, such as `-arch`; the whole word where the value is not split off.
    pub(crate) name: String,
    pub(crate) value: Option<String>,
    /// What to write to give the compiler this argument.
    pub(crate) words: Vec<String>,
}

impl OtherArgument {
    /// An option's short name, such as `-E` for `--preprocess`, or else the word itself.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn value(&self) -> Option<&str> {
        self.value.as_deref()
    }
}

impl From<Role> for Argument {
    fn from(role: Role) -> Self {
        Self { role, for_host: false }
    }
}

impl SearchList {
    pub(crate) fn option(self) -> &'static str {
        match self {
            Self::Quote => "-iquote",
            Self::User => "-I",
            Self::System => "-isystem",
            Self::After => "-idirafter",
        }
    }
}

impl Role {
    /// The role of an option, given the short name that nvcc and gcc share.
    pub(crate) fn of_option(name: &str, value: Option<String>, words: Vec<String>) -> Self {
        let compiling = |system_headers| Dependency::WhileCompiling { system_headers };
        match (name, value) {
            // `-I-` is an old switch, not a directory.
            ("-I", Some(path)) if path != "-" => Self::IncludeDir(SearchList::User, path.into()),
            ("-iquote", Some(path)) => Self::IncludeDir(SearchList::Quote, path.into()),
            ("-isystem", Some(path)) => Self::IncludeDir(SearchList::System, path.into()),
            ("-idirafter", Some(path)) => Self::IncludeDir(SearchList::After, path.into()),
            ("-include", Some(path)) => Self::ForcedInclude(path.into()),
            ("-o", Some(path)) => Self::Output(path.into()),
            ("-MF", Some(path)) => Self::Dependency(Dependency::File(path.into())),
            ("-MT", Some(target)) => Self::Dependency(Dependency::Target(target)),
            ("-MQ", Some(target)) => Self::Dependency(Dependency::QuotedTarget(target)),
            ("-MP", None) => Self::Dependency(Dependency::PhonyTargets),
            ("-MD" | "-MMD", None) => Self::Dependency(compiling(name == "-MD")),
            ("--write-dependencies", None) => Self::Dependency(compiling(true)),
            ("--write-user-dependencies", None) => Self::Dependency(compiling(false)),
            ("--dependencies", None) => Self::of_option("-M", None, words),
            ("--user-dependencies", None) => Self::of_option("-MM", None, words),
            ("-M" | "-MM", None) => {
                Self::Dependency(Dependency::Only { system_headers: name == "-M" })
            }
            (_, value) => Self::Other(OtherArgument { name: name.to_owned(), value, words }),
        }
    }

    /// A word that is passed on as it is.
    pub(crate) fn verbatim(word: String) -> Self {
        Self::Other(OtherArgument { name: word.clone(), value: None, words: vec![word] })
    }

    pub(crate) fn as_other(&self) -> Option<&OtherArgument> {
        match self {
            Self::Other(other) => Some(other),
            _ => None,
        }
    }

    /// The words that say this to gcc or clang.
    pub(crate) fn words(&self) -> Vec<String> {
        use Dependency::{File, Only, PhonyTargets, QuotedTarget, Target, WhileCompiling};
        let words: &[&str] = match self {
            Self::Source(path) => &[path.as_str()],
            Self::IncludeDir(list, path) => &[list.option(), path.as_str()],
            Self::ForcedInclude(path) => &["-include", path.as_str()],
            Self::Output(path) => &["-o", path.as_str()],
            Self::Dependency(WhileCompiling { system_headers: true }) => &["-MD"],
            Self::Dependency(WhileCompiling { system_headers: false }) => &["-MMD"],
            Self::Dependency(Only { system_headers: true }) => &["-M"],
            Self::Dependency(Only { system_headers: false }) => &["-MM"],
            Self::Dependency(File(path)) => &["-MF", path.as_str()],
            Self::Dependency(Target(target)) => &["-MT", target],
            Self::Dependency(QuotedTarget(target)) => &["-MQ", target],
            Self::Dependency(PhonyTargets) => &["-MP"],
            Self::Other(other) => return other.words.clone(),
        };
        words.iter().map(|&word| word.to_owned()).collect()
    }
}
