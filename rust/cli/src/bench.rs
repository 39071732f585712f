//! `bench`: times cudaxform and clang-tidy on the same files, in one run.

use crate::arguments::Sources;
use crate::output::{Status, print};
use crate::toolchain::{LLVM, find_toolchain, llvm_program};
use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_commands::{Compilation, Dialect};
use cudaxform_driver::{Project, Toolchain};
use miette::{IntoDiagnostic, Result, bail, miette};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::Instant;
use wait4::Wait4;

#[derive(clap::Args)]
pub struct Bench {
    /// How many CUDA files, spread over the database, to time one by one
    #[arg(long, value_name = "N", default_value_t = 5)]
    sample: usize,
    #[command(flatten)]
    sources: Sources,
}

/// What a command cost.
#[derive(Clone, Copy, Default)]
struct Cost {
    seconds: f64,
    /// The most that any one of its processes held, in bytes.
    memory: u64,
    failures: usize,
}

impl std::ops::AddAssign for Cost {
    fn add_assign(&mut self, other: Cost) {
        self.seconds += other.seconds;
        self.memory = self.memory.max(other.memory);
        self.failures += other.failures;
    }
}

/// A command fails if its status is above `worst_status`.
fn cost(command: &mut Command, worst_status: i32) -> Result<Cost> {
    cudaxform_driver::interrupt::fail_if_signalled().into_diagnostic()?;
    let start = Instant::now();
    let used = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .and_then(|child| child.wait4())
        .into_diagnostic()?;
    let failed = used.status.code().is_none_or(|code| code > worst_status);
    Ok(Cost {
        seconds: start.elapsed().as_secs_f64(),
        memory: used.rusage.maxrss,
        failures: failed.into(),
    })
}

struct Bed<'a> {
    project: &'a Project,
    sources: &'a Sources,
    toolchain: Toolchain,
    tidy: Utf8PathBuf,
    scratch: Utf8PathBuf,
    jobs: usize,
}

pub fn run(arguments: &Bench) -> Result<Status> {
    let project = arguments.sources.open_project(crate::write::Access::Read)?.0;
    let tidy = llvm_program("clang-tidy").ok_or_else(|| {
        miette!(help = format!("install clang-tidy-{LLVM}"), "clang-tidy was not found")
    })?;
    let _delay = cudaxform_driver::interrupt::delay();
    let directory = tempfile::tempdir().into_diagnostic()?;
    let scratch = Utf8PathBuf::try_from(directory.path().to_owned()).into_diagnostic()?;
    let jobs = cudaxform_driver::Parser::threads(&*project.workers);
    let bed = Bed {
        project: &project,
        sources: &arguments.sources,
        toolchain: find_toolchain()?,
        tidy,
        scratch,
        jobs,
    };
    let cuda: Vec<_> = project.compilations.iter().filter(|each| each.dialect.is_cuda()).collect();
    let count = arguments.sample.min(cuda.len());
    let sample: Vec<_> =
        (0..count).map(|index| cuda[(2 * index + 1) * cuda.len() / (2 * count)]).collect();
    let files = project.compilations.len();
    print(
        format!(
            "{files} commands, {jobs} jobs, clang {LLVM}; {count} CUDA files timed one by one\n\n"
        )
        .as_bytes(),
    )?;
    print(b"| case | baseline | cudaxform | result | peak MiB, baseline / cudaxform |\n| --- | --- | --- | --- | --- |\n")?;
    bed.single_files(&sample)?;
    bed.whole_project()?;
    bed.builds(&sample)
}

fn row(case: &str, baseline: Cost, own: Cost, overhead: bool) -> Result<Status> {
    if own.failures > 0 {
        bail!("cudaxform failed in the case `{case}`; run `cudaxform check` to see why");
    }
    let result = match overhead {
        true => format!("{:+.0}%", (own.seconds / baseline.seconds - 1.0) * 100.0),
        false => format!("{:.1}x", baseline.seconds / own.seconds),
    };
    let errors = if baseline.failures > 0 {
        format!(" ({} with errors)", baseline.failures)
    } else {
        String::new()
    };
    let (theirs, ours) = (baseline.memory >> 20, own.memory >> 20);
    print(
        format!(
            "| {case} | {:.2} s{errors} | {:.2} s | {result} | {theirs} / {ours} |\n",
            baseline.seconds, own.seconds
        )
        .as_bytes(),
    )
}

/// The flags without what stands for nvcc itself, which each real compiler supplies its own way.
fn own_flags(compilation: &Compilation) -> impl Iterator<Item = &String> {
    let is_nvcc = |flag: &&String| {
        compilation.dialect.is_cuda()
            && ["-D__NVCC", "-D__CUDA"].iter().any(|start| flag.starts_with(start))
    };
    compilation.flags.iter().filter(move |flag| !is_nvcc(flag))
}

fn clang_flags(compilation: &Compilation) -> Vec<String> {
    let language = match (compilation.dialect, &compilation.toolkit) {
        (Dialect::C, _) => vec!["-xc".to_owned()],
        (Dialect::NvccCuda | Dialect::ClangCuda, Some(toolkit)) => {
            vec!["-xcuda".to_owned(), format!("--cuda-path={}", toolkit.root)]
        }
        _ => vec!["-xc++".to_owned()],
    };
    language
        .into_iter()
        .chain(own_flags(compilation).cloned())
        .chain(["-w", "-ferror-limit=0"].map(str::to_owned))
        .collect()
}

impl Bed<'_> {
    /// A rule file that adds a parameter of this name to every kernel.
    fn rules(&self, parameter: &str) -> Result<Utf8PathBuf> {
        let path = self.scratch.join(parameter).with_extension("toml");
        let edit = format!(r#"{{ op = "add-param", decl = "int {parameter}", value = "0" }}"#);
        std::fs::write(
            &path,
            format!("version = 1\n[[rule]]\nid = \"bench\"\non = \"kernel\"\nedit = [{edit}]\n"),
        )
        .into_diagnostic()?;
        Ok(path)
    }

    fn cache(&self) -> Utf8PathBuf {
        self.scratch.join("cache")
    }

    fn forget(&self, is_stale: impl Fn(&Utf8Path) -> bool) -> usize {
        let entries = self.cache().read_dir_utf8().into_iter().flatten().flatten();
        let stale = entries.filter(|entry| is_stale(entry.path()));
        stale.filter(|entry| std::fs::remove_file(entry.path()).is_ok()).count()
    }

    /// An edit makes the facts of the parses that read a file stale, and nothing else.
    fn forget_facts(&self, file: &Utf8Path) -> Result<()> {
        // The name of `a.cuh` starts with that of `a.cu`.
        let names_it = |bytes: Vec<u8>| {
            let mut starts = memchr::memmem::find_iter(&bytes, file.as_str().as_bytes());
            starts.any(|start| bytes.get(start + file.as_str().len()) != Some(&b'h'))
        };
        let removed_count = self.forget(|entry| {
            matches!(entry.extension(), Some("facts" | "survey"))
                && cudaxform_driver::Cache::read_encoded(entry).is_some_and(names_it)
        });
        miette::ensure!(
            removed_count > 0,
            "the cache has no facts of {file}, so an edit cannot be timed"
        );
        Ok(())
    }

    fn cudaxform(&self, verb: &str, parameter: &str) -> Result<Command> {
        let mut command = Command::new(std::env::current_exe().into_diagnostic()?);
        command
            .env("CUDAXFORM_CACHE", self.cache())
            .arg(verb)
            .arg("--rules")
            .arg(self.rules(parameter)?);
        command
            .args((verb == "diff").then_some("--partial"))
            .arg("--root")
            .arg(&self.project.scope.root);
        Ok(command)
    }

    fn database(&self) -> impl Iterator<Item = &str> {
        self.sources.database.iter().flat_map(|path| ["-p", path.as_str()])
    }

    fn peer(&self, compilation: &Compilation) -> Result<Cost> {
        let mut command = Command::new(&self.tidy);
        command
            .args(["--quiet", "--config={Checks: '-*,misc-unused-alias-decls'}"])
            .arg(&compilation.file)
            .arg("--");
        cost(
            command
                .args(clang_flags(compilation))
                .args(compilation.dialect.is_cuda().then_some("--cuda-host-only")),
            0,
        )
    }

    fn single_files(&self, sample: &[&Compilation]) -> Result<()> {
        let mut costs = Vec::new();
        for compilation in sample {
            let mut alone = self.cudaxform("diff", "bench_a")?;
            alone.envs(compilation.toolkit.iter().map(|toolkit| ("CUDA_PATH", &toolkit.root)));
            alone.arg(&compilation.file).arg("--").args(own_flags(compilation));
            let mut selected = self.cudaxform("diff", "bench_a")?;
            selected
                .args(self.database())
                .arg(&compilation.file)
                .arg("--")
                .args(&self.sources.flags);
            let (peer, mut own) = (self.peer(compilation)?, Vec::new());
            for command in [&mut alone, &mut selected] {
                self.forget(|_| true);
                own.push(cost(command, 1)?);
                self.forget_facts(&compilation.file)?;
                own.push(cost(command, 1)?);
            }
            costs.push((peer, own));
        }
        let cases = ["one file", "one file of the database"]
            .map(|files| ["empty cache", "edited"].map(|state| format!("{files}, {state}")));
        for (case, name) in cases.iter().flatten().enumerate() {
            let mut pairs: Vec<_> = costs.iter().map(|(peer, own)| (*peer, own[case])).collect();
            let ratio = |(peer, own): &(Cost, Cost)| peer.seconds / own.seconds;
            pairs.sort_by(|a, b| ratio(a).total_cmp(&ratio(b)));
            let Some(&(peer, own)) = pairs.get(pairs.len().saturating_sub(1) / 2) else { break };
            row(&format!("{name}: the median"), peer, own, false)?;
            let [mut peer, mut own] = [Cost::default(); 2];
            for pair in pairs {
                peer += pair.0;
                own += pair.1;
            }
            row(&format!("{name}: the sum"), peer, own, false)?;
        }
        Ok(())
    }

    fn whole_project(&self) -> Result<()> {
        let (queue, start) = (Mutex::new(self.project.compilations.iter()), Instant::now());
        let work = || {
            let mut total = Cost::default();
            while let Some(compilation) = queue.lock().ok().and_then(|mut queue| queue.next()) {
                total += self.peer(compilation)?;
            }
            Ok::<_, miette::Report>(total)
        };
        let mut peer = Cost::default();
        for share in std::thread::scope(|scope| {
            Vec::from_iter((0..self.jobs).map(|_| scope.spawn(work)))
                .into_iter()
                .map(|thread| thread.join())
                .collect::<Vec<_>>()
        }) {
            peer += share.map_err(|_| miette!("timing clang-tidy failed"))??;
        }
        peer.seconds = start.elapsed().as_secs_f64();
        let own = |parameter: &str, options: &[&str]| {
            let mut command = self.cudaxform("diff", parameter)?;
            command.args(options).arg(format!("-j{}", self.jobs)).args(self.database());
            cost(command.args(&self.sources.files).arg("--").args(&self.sources.flags), 1)
        };
        self.forget(|_| true);
        row("project, empty cache", peer, own("bench_a", &[])?, false)?;
        row("project, rules changed", peer, own("bench_b", &[])?, false)?;
        self.forget(|_| true);
        row(
            "project, with the second parse of `apply`",
            peer,
            own("bench_a", &["--verify"])?,
            false,
        )
        .map(drop)
    }

    /// The sample as a small clean build: one cache for all of it, empty at the start.
    fn builds(&self, sample: &[&Compilation]) -> Result<Status> {
        let object = self.scratch.join("object.o");
        let compile = |compiler: &Utf8Path, flags: Vec<String>, file: &Utf8Path| {
            [
                vec![compiler.to_string()],
                flags,
                ["-c", file.as_str(), "-o", object.as_str()].map(str::to_owned).into(),
            ]
            .concat()
        };
        let [mut clang, mut plugin, mut nvcc, mut launcher] = [Cost::default(); 4];
        self.forget(|_| true);
        for compilation in sample {
            let (Some(toolkit), Some(arch)) =
                (&compilation.toolkit, compilation.architectures.first())
            else {
                continue;
            };
            let run = |words: &[String]| {
                cost(
                    Command::new(&words[0]).args(&words[1..]).env("CUDAXFORM_CACHE", self.cache()),
                    0,
                )
            };
            let words = compile(
                &self.toolchain.clang,
                [clang_flags(compilation), vec![format!("--cuda-gpu-arch=sm_{}", arch / 10)]]
                    .concat(),
                &compilation.file,
            );
            let options = [
                format!("-fplugin={}", self.toolchain.plugin),
                format!("-fplugin-arg-cudaxform-rules={}", self.rules("bench_a")?),
            ];
            // A file that clang rejects, or whose change is refused, has no build time to compare.
            if let [plain @ Cost { failures: 0, .. }, rewritten @ Cost { failures: 0, .. }] =
                [run(&words)?, run(&[&words[..], &options].concat())?]
            {
                clang += plain;
                plugin += rewritten;
            }
            let for_nvcc = own_flags(compilation).filter(|flag| {
                ["-I", "-D", "-U", "-O", "-std"].iter().any(|start| flag.starts_with(start))
            });
            let flags = for_nvcc
                .map(|flag| flag.replace("=gnu++", "=c++"))
                .chain([format!("-arch=sm_{}", arch / 10)]);
            let words = compile(&toolkit.root.join("bin/nvcc"), flags.collect(), &compilation.file);
            if let [plain @ Cost { failures: 0, .. }, rewritten @ Cost { failures: 0, .. }] =
                [run(&words)?, cost(self.cudaxform("run", "bench_a")?.arg("--").args(&words), 0)?]
            {
                nvcc += plain;
                launcher += rewritten;
            }
        }
        for (case, plain, rewritten) in [
            ("clang with the plugin", clang, plugin),
            ("nvcc with the launcher, as CMake uses it", nvcc, launcher),
        ] {
            if plain.seconds > 0.0 {
                row(case, plain, rewritten, true)?;
            }
        }
        Ok(Status::Clean)
    }
}
