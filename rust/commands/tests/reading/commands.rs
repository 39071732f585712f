//! The expectations for nvcc are what `nvcc --dryrun` shows, in CUDA 12.8 and 13.0.

use cudaxform_commands::{Compilation, Dialect, from_flags};
use miette::Diagnostic;

use crate::scratch::{Scratch, words};

/// The flags of `compilation` that `plain` lacks.
fn added(scratch: &Scratch, compilation: &Compilation, plain: &Compilation) -> String {
    scratch.show(compilation.flags.iter().filter(|flag| !plain.flags.contains(flag)))
}

/// Checks what each row's options add to the flags of `command`.
fn check_options(scratch: &Scratch, command: &str, table: &[(&str, &str)]) {
    let plain = scratch.read_one(command);
    for (options, expected) in table {
        let compilation = scratch.read_one(&format!("{command} {options}"));
        assert_eq!(added(scratch, &compilation, &plain), *expected, "{options}");
    }
}

#[test]
fn plain_commands_get_their_compilers_defaults() {
    let scratch = Scratch::with_toolkits();
    #[rustfmt::skip]
    let table = [
        ("cu13/bin/nvcc -c a.cu",
         "-std=gnu++17|-D__NVCC__|-D__CUDA_ARCH_LIST__=750|-D__CUDACC__|-D__CUDACC_VER_MAJOR__=13|\
          -D__CUDACC_VER_MINOR__=0|-D__CUDACC_VER_BUILD__=88|-D__CUDA_API_VER_MAJOR__=13|\
          -D__CUDA_API_VER_MINOR__=0|-D__NVCC_DIAG_PRAGMA_SUPPORT__=1|\
          -D__CUDACC_DEVICE_ATOMIC_BUILTINS__=1|-isystem~/cu13/include|-isystem~/cu13/include/cccl"),
        ("cu12/bin/nvcc -dc -G -std=c++20 a.c",
         "-std=gnu17|-D__NVCC__|-D__CUDA_ARCH_LIST__=520|-D__CUDACC_VER_MAJOR__=12|\
          -D__CUDACC_VER_MINOR__=8|-D__CUDACC_VER_BUILD__=93|-D__CUDA_API_VER_MAJOR__=12|\
          -D__CUDA_API_VER_MINOR__=8|-D__NVCC_DIAG_PRAGMA_SUPPORT__=1|\
          -D__CUDACC_DEVICE_ATOMIC_BUILTINS__=1|-D__NV_LEGACY_LAUNCH|-isystem~/cu12/include"),
        ("g++ -Icu12/include -Isrc -std=c++14 -c a.cpp", "-I~/src|-std=c++14|-isystem~/cu12/include"),
        ("clang++ --cuda-path=cu12 --cuda-gpu-arch=sm_80 -fgpu-rdc -c a.cu",
         "-std=gnu++17|-fgpu-rdc|-isystem~/cu12/include|--cuda-path=~/cu12"),
    ];
    for (line, expected) in table {
        assert_eq!(scratch.show(scratch.read_one(line).flags), expected, "{line}");
    }
}

#[test]
fn nvcc_options() {
    let scratch = Scratch::with_toolkits();
    scratch.write("here.h", "");
    #[rustfmt::skip]
    check_options(&scratch, "cu13/bin/nvcc -c a.cu", &[
        ("-Ia,b -I=c -I d --include-path=e --include-path /f/../g", "-I~/a|-I~/b|-I~/c|-I~/d|-I~/e|-I/g"),
        ("-isystem=a,b --system-include c -isystem/d", "-isystem/d|-isystem~/a|-isystem~/b|-isystem~/c"),
        ("-Icu13/bin/../include -isystem cu13/include/cccl", ""),
        ("-include here.h,searched.h", "-include~/here.h|-includesearched.h"),
        ("-Wp,-DA=1,-UB", "-DA=1|-UB"),
        ("-DA=1,B -D=C=2 --define-macro D -UA,B", "-DA=1|-DB|-DC=2|-DD|-UA|-UB"),
        (r#"'-DA=1\,2' '-DB="x,y"' '-DC=\"x\"' '-DD=a b'"#, r#"-DA=1,2|-DB="x,y"|-DC="x"|-DD=a b"#),
        ("-O2 -Xcompiler -O1,-fPIC,-Wall", "-O1|-fPIC|-O2"),
        (r#"-Xcompiler '-DA -DB' '-Xcompiler="-DC=1,2"' -Xcompiler '-DD=1\,2'"#, "-DA|-DB|-DC=1,2|-DD=1,2"),
        (r#"--compiler-options ',"-fopenmp","-mavx2"'"#, "-D_OPENMP=201511|-mavx2"),
        ("-Xcompiler -isystem -Xcompiler dir -Xcompiler -o,b.cu", "-isystem~/dir"),
        ("-forward-unknown-to-host-compiler -march=native -pthread -Wall -g", "-march=native|-pthread"),
        ("-Xptxas -O1 -Xcudafe -DA -Xlinker -DB -ccbin g++ -odir b.cu -MD -MF c.cu -lineinfo", ""),
        ("--std c++20 --optimize 3 -noeh -ftemplate-depth 99", "-std=c++20|-O3|-fno-exceptions|-ftemplate-depth=99"),
        ("-rdc=true", "-D__CUDACC_RDC__"),
        ("--device-c", "-D__CUDACC_RDC__"),
        ("-dlto", "-D__CUDACC_RDC__"),
        ("-rdc true --relocatable-device-code=false", ""),
        ("-ewp -G", "-D__CUDACC_EWP__|-D__CUDACC_DEBUG__"),
        ("-G -dopt on", ""),
        ("--expt-extended-lambda --expt-relaxed-constexpr", "-D__CUDACC_EXTENDED_LAMBDA__|-D__CUDACC_RELAXED_CONSTEXPR__"),
        ("--default-stream per-thread", "-DCUDA_API_PER_THREAD_DEFAULT_STREAM=1"),
        ("-arch=sm_90 -gencode arch=compute_80,code=sm_80", "-D__CUDA_ARCH_LIST__=800,900"),
    ]);
}

#[test]
fn gcc_and_clang_options() {
    let scratch = Scratch::with_toolkits();
    scratch.link("link", "cu12/bin");
    #[rustfmt::skip]
    check_options(&scratch, "c++ -isystem cu12/include -c a.cpp", &[
        ("-I a -iquoteb -idirafter c -I=/d -I- -Ilink/../e", "-I~/a|-iquote~/b|-idirafter~/c|-I=/d|-I~/cu12/e"),
        ("-DA=1,2 -D B --define-macro=C -Wp,-DD,-UE -D ''", "-DA=1,2|-DB|-DC|-DD|-UE"),
        ("-imacros /m.h --include /n.h --sysroot root -target x86_64-linux-gnu", "-imacros/m.h|-include/n.h|--sysroot=~/root|--target=x86_64-linux-gnu"),
        ("-O -Os -O9 -Ofast", "-O|-Os|-O3|-O3|-ffast-math"),
        ("-fno-rtti -mno-avx -fopenmp -fno-openmp -std=c11", "-fno-rtti|-mno-avx"),
        ("-o b.cpp -MD -MF c.cpp -MT d.cpp -Wp,-MD,e.d -Werror -fgpu-rdc -fno-tree-vectorize -mtune=zen", ""),
        ("-fplugin=evil.so -fpass-plugin=evil.so -Xclang -load -Xclang evil.so -B evil --config evil.cfg", ""),
        ("-mllvm -DA -Xlinker -DB -include-pch b.pch -include -pch", "-include~/-pch"),
        ("-Xclang -include-pch -Xclang /h.pch -Xclang -include -Xclang /h.hxx", "-include/h.hxx"),
    ]);
}

#[test]
fn options_files() {
    let scratch = Scratch::with_toolkits();
    scratch.write("quotes", r#"-DA="x y" -DB=\"q\" -DC=\\\"q\\\" -DD=1\\,2 -DE='c' -I"a b""#);
    scratch.write("sub/outer", "\u{feff}-DOUTER\r\n--options-file inner\r\n");
    scratch.write("inner", "-DINNER");
    scratch.write("response", r#"'-DA=x y' -DB=\"q\" -DC=#1 @inner"#);
    #[rustfmt::skip]
    check_options(&scratch, "cu13/bin/nvcc -c a.cu", &[
        ("-optf quotes", r#"-DA=x y|-DB=q|-DC="q"|-DD=1,2|-DE='c'|-I~/a b"#),
        ("--options-file=sub/outer,inner -DLAST", "-DOUTER|-DINNER|-DINNER|-DLAST"),
        ("-Xcompiler @response", r#"-DA=x y|-DB="q"|-DC=#1|-DINNER"#),
    ]);
    let table = [("@response @inner", r#"-DA=x y|-DB="q"|-DC=#1|-DINNER|-DINNER"#)];
    check_options(&scratch, "gcc -Icu12/include -c a.c", &table);
}

#[test]
fn nvcc_reads_flags_from_its_environment() {
    let scratch = Scratch::with_toolkits();
    let command = "cu13/bin/nvcc -arch=sm_80 -DOWN -c a.cu";
    let variables = "NVCC_PREPEND_FLAGS='-DFIRST -arch=sm_90' NVCC_APPEND_FLAGS=-UOWN";
    let compilation = scratch.read_one(&format!("env {variables} {command}"));
    assert_eq!(added(&scratch, &compilation, &scratch.read_one(command)), "-DFIRST|-UOWN");
    let quoted =
        scratch.read_one(&format!(r#"env "NVCC_APPEND_FLAGS=-DA=\"x y\" -DB='z'" {command}"#));
    assert_eq!(added(&scratch, &quoted, &scratch.read_one(command)), r#"-DA="x y"|-DB='z'"#);
}

#[test]
fn a_module_map_may_be_absent_before_the_build() {
    let scratch = Scratch::with_toolkits();
    assert_eq!(scratch.read_one("g++ @a.o.modmap -c a.cpp"), scratch.read_one("g++ -c a.cpp"));
}

#[test]
fn nvcc_wrapper_compiles_cxx_as_cuda() {
    let scratch = Scratch::with_toolkits();
    assert!(scratch.read_one("bin/nvcc_wrapper -c a.cpp").dialect.is_cuda());
    assert!(!scratch.read_one("bin/nvcc_wrapper --host-only -c a.cpp").dialect.is_cuda());
}

#[test]
fn architectures() {
    let scratch = Scratch::with_toolkits();
    #[rustfmt::skip]
    let table: &[(&str, &[u32])] = &[
        ("cu12/bin/nvcc", &[520]),
        ("cu13/bin/nvcc -arch=native", &[750]),
        ("cu13/bin/nvcc -arch sm_80 --gpu-architecture sm_90a", &[900]),
        ("cu13/bin/nvcc -arch=compute_80 -code=sm_86,sm_89", &[800]),
        ("cu13/bin/nvcc '--generate-code=arch=compute_100f,code=[sm_100,sm_103]' -gencode code=sm_86,arch=compute_80", &[800, 1000]),
        ("cu12/bin/nvcc -arch=all-major", &[500, 600, 700, 800, 900, 1000, 1200]),
        ("cu13/bin/nvcc -arch=all-major", &[750, 800, 900, 1000, 1100, 1200]),
        ("cu12/bin/nvcc -arch=all", &[500, 520, 530, 600, 610, 620, 700, 720, 750, 800, 860, 870, 890, 900, 1000, 1010, 1200]),
        ("cu13/bin/nvcc -arch=all", &[750, 800, 860, 870, 880, 890, 900, 1000, 1030, 1100, 1200, 1210]),
        ("cu13/bin/nvcc -arch=sm_80 -x c++", &[]),
        ("clang++ --offload-arch=sm_90,sm_70 --cuda-gpu-arch=sm_80 --no-offload-arch=sm_70", &[800, 900]),
    ];
    for (command, expected) in table {
        assert_eq!(
            scratch.read_one(&format!("{command} a.cu")).architectures,
            *expected,
            "{command}"
        );
    }
}

#[test]
fn sources_and_dialects() {
    let scratch = Scratch::new();
    #[rustfmt::skip]
    let table = [
        ("nvcc a.cu sub/../b.cpp c.c d.o e.ptx -o app", "~/a.cu NvccCuda|~/b.cpp Cxx|~/c.c C"),
        ("nvcc a.cpp -x cu b.inl", "~/a.cpp NvccCuda|~/b.inl NvccCuda"),
        ("clang a.cpp -x cuda b.cpp -x none c.c d.cu", "~/a.cpp Cxx|~/b.cpp ClangCuda|~/c.c C|~/d.cu ClangCuda"),
        ("/usr/bin/g++-12 -c a.c", "~/a.c Cxx"),
        ("ccache distcc gcc -c a.c", "~/a.c C"),
        ("env -u X Y=/z /usr/bin/sccache nvcc -c a.cu", "~/a.cu NvccCuda"),
        ("cmake -E env X=1 cudaxform run --rules r.toml -- nvcc -c a.cu", "~/a.cu NvccCuda"),
        ("nvcc -dlink a.o b.o -o c.o", ""),
        ("nvcc --version a.cu", ""),
        ("gcc -c a.S b.f90 -x c++-header c.cxx", ""),
    ];
    for (line, expected) in table {
        let compilations = scratch.read(line).unwrap();
        let found = compilations.iter().map(|c| format!("{} {:?}", c.file, c.dialect));
        assert_eq!(scratch.show(found), expected, "{line}");
    }
}

#[test]
fn flags_with_no_compiler_take_both_spellings() {
    let scratch = Scratch::with_toolkits();
    let read = |file: &str, flags: &str| {
        from_flags(&scratch.root, file, &words(&format!("--cuda-path cu13 {flags}")))
    };
    let plain = read("a.cu", "").unwrap();
    #[rustfmt::skip]
    let table = [
        ("-arch=sm_80 -rdc=true", "-D__CUDA_ARCH_LIST__=800|-D__CUDACC_RDC__"),
        ("--cuda-gpu-arch=sm_80 -fgpu-rdc", "-D__CUDA_ARCH_LIST__=800|-D__CUDACC_RDC__"),
        ("-DA,B=1 -DC=1,2 '-DF(x,y)=x'", "-DA|-DB=1|-DC=1,2|-DF(x,y)=x"),
        ("-iquote q -O -std=gnu++20 -Xclang -DA", "-iquote~/q|-O|-std=gnu++20"),
    ];
    for (flags, expected) in table {
        assert_eq!(added(&scratch, &read("a.cu", flags).unwrap(), &plain), expected, "{flags}");
    }
    for (file, flags, expected) in [
        ("a.cuh", "", Some(Dialect::NvccCuda)),
        ("a.cpp", "", Some(Dialect::Cxx)),
        ("a.cpp", "-x cu", Some(Dialect::NvccCuda)),
        ("a.cu", "-xcuda", Some(Dialect::ClangCuda)),
        ("a.txt", "", None),
    ] {
        assert_eq!(read(file, flags).ok().map(|c| c.dialect), expected, "{file} {flags}");
    }
}

#[test]
fn errors_name_the_cause_and_a_remedy() {
    let scratch = Scratch::new();
    scratch.write("ping", "-optf pong");
    scratch.write("pong", "-optf ./ping");
    scratch.write("wide", b"\xFF\xFE-\0");
    scratch.write("empty", "");
    scratch.write("many", "@empty ".repeat(1000));
    #[rustfmt::skip]
    let table = [
        ("ccache", "the command names no compiler"),
        ("nvcc a.cu -I", "`-I` needs a value"),
        ("nvcc a.cu -arch=ampere", "`ampere` is not a GPU architecture"),
        (r#"nvcc a.cu -Xcompiler '"-DA'"#, r#"a quote is not closed in `"-DA`"#),
        ("nvcc a.cu -optf gone", "cannot read the options file ~/gone"),
        ("gcc a.c @.", "cannot read the options file ~"),
        ("nvcc a.cu -optf ping", "the options file ~/ping includes itself"),
        ("gcc a.c @wide", "~/wide is in UTF-16"),
        ("gcc a.c @many", "~/empty takes the command past 1000 readings of options files"),
    ];
    for (line, expected) in table {
        let error = scratch.read(line).unwrap_err();
        assert!(error.help().is_some(), "{line}");
        assert_eq!(scratch.show([error]), expected);
    }
}

#[test]
fn the_compiler_is_found_behind_any_launcher() {
    let scratch = Scratch::new();
    for (line, compiler) in [
        ("sh log.sh /opt/bin/nvcc -c a.cu", "/opt/bin/nvcc"),
        ("./timed ccache x86_64-linux-gnu-g++-12 -c a.cpp", "x86_64-linux-gnu-g++-12"),
        ("ccache cudaxform run --rules=r.toml -- mpicxx -c a.cpp", "mpicxx"),
        ("cudaxform run --rules r.toml clang++-22 -c a.cpp", "clang++-22"),
        ("mpicxx a.cc -ccbin g++", "mpicxx"),
    ] {
        let command = cudaxform_commands::Command::parse(&scratch.root, &words(line)).unwrap();
        assert_eq!(command.compiler, compiler, "{line}");
    }
}
