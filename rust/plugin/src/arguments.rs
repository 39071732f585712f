//! The `-cc1` arguments of a parse.

/// Options whose value the reader looks at; the shim gives each as two words.
const JOINED: [&str; 5] = ["-D", "-U", "-I", "-iquote", "-include"];

/// What the driver derives from `-O`, and what would keep files from sharing headers.
const OPTIMIZATIONS: [&str; 3] = ["-fno-inline", "-funroll-loops", "-fno-unroll-loops"];

/// The same arguments with each of [`JOINED`] in one word, as compile commands have them.
pub fn joined(arguments: &[String]) -> Vec<String> {
    let mut words = arguments.iter();
    let mut joined = Vec::new();
    while let Some(word) = words.next() {
        let value = JOINED.contains(&word.as_str()).then(|| words.next()).flatten();
        joined.push(format!("{word}{}", value.map_or("", String::as_str)));
    }
    joined
}

#[derive(Default)]
pub struct Arguments {
    pub macros: Vec<String>,
    pub include_directories: Vec<String>,
    /// Forced includes: those of clang's own CUDA or HIP support, and the user's.
    pub builtin_includes: Vec<String>,
    pub forced_includes: Vec<String>,
    /// These only set macros, so files that differ in them can share headers.
    optimized: bool,
    pic_level: Option<String>,
    is_pie: bool,
    pub rest: Vec<String>,
}

impl Arguments {
    pub fn split(joined: &[String]) -> Arguments {
        let mut split = Arguments::default();
        let mut words = joined.iter().cloned();
        while let Some(word) = words.next() {
            match word.strip_prefix("-include").filter(|file| !file.starts_with("-pch")) {
                Some(file) if file.starts_with("__clang_") => {
                    split.builtin_includes.push(file.to_owned())
                }
                Some(file) => split.forced_includes.push(file.to_owned()),
                None if word.starts_with("-D") || word.starts_with("-U") => split.macros.push(word),
                None if word.starts_with("-I") || word.starts_with("-iquote") => {
                    split.include_directories.push(word)
                }
                None if word.starts_with("-O") => split.optimized = word != "-O0",
                None if OPTIMIZATIONS.contains(&word.as_str()) => {}
                None if word == "-pic-level" => split.pic_level = words.next(),
                None if word == "-pic-is-pie" => split.is_pie = true,
                None => split.rest.push(word),
            }
        }
        // Headers that come with GCC and not with clang, such as omp.h.
        let gcc =
            split.rest.iter().find_map(|word| Some(word.split_once("/../../../../")?.0.to_owned()));
        split
            .rest
            .extend(gcc.into_iter().flat_map(|gcc| {
                ["-internal-externc-isystem".to_owned(), format!("{gcc}/include")]
            }));
        // Warnings that are errors by default mark code that GCC accepts, and hipcc does not.
        let is_hip = split.rest.iter().any(|word| word.starts_with("amdgcn-"));
        split.rest.extend((!is_hip).then(|| "-Wno-everything".to_owned()));
        // Guessed names are no facts.
        split.rest.extend(
            ["-w", "-ferror-limit", "0", "-fno-spell-checking", "-fno-caret-diagnostics"]
                .map(str::to_owned),
        );
        split
    }

    /// The definitions that clang would make for the options on code generation.
    pub fn code_macros(&self) -> String {
        let level = self.pic_level.as_deref();
        let (optimized, pie) = (self.optimized.then_some("1"), level.filter(|_| self.is_pie));
        let macros =
            [("OPTIMIZE", optimized), ("PIC", level), ("pic", level), ("PIE", pie), ("pie", pie)];
        macros
            .iter()
            .flat_map(|(name, value)| Some(format!("#define __{name}__ {}\n", (*value)?)))
            .collect()
    }
}
