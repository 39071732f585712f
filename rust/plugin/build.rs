mod llvm;

fn main() {
    let llvm = llvm::Llvm::find();
    let mut shim = cxx_build::bridges(["src/bridge.rs", "src/entry.rs"]);
    for name in ["listener", "parse", "plugin", "tables", "walk"] {
        shim.file(format!("../../cpp/{name}.cpp"));
    }
    for flag in llvm.ask("--cxxflags").split_whitespace().filter(|flag| flag.starts_with("-D")) {
        shim.flag(flag);
    }
    shim.include("../../cpp")
        .flag(format!("-isystem{}", llvm.directory("--includedir").display()))
        .std("c++17")
        // Without RTTI the shim loads into a clang built either way.
        .flags(["-fno-rtti", "-fno-exceptions", "-fvisibility-inlines-hidden"])
        // GCC sees a null pointer in clang's own headers once assertions are off.
        .flag("-Wno-nonnull")
        .define("NDEBUG", None)
        .define("RUST_CXX_NO_EXCEPTIONS", None)
        .opt_level(if std::env::var("PROFILE").is_ok_and(|name| name == "release") { 2 } else { 1 })
        .debug(false)
        // Nothing refers to the object that registers the plugin.
        .link_lib_modifier("+whole-archive")
        .compile("cudaxform-shim");
    println!("cargo::rustc-env=CUDAXFORM_LLVM={}", llvm.major);
    println!("cargo::rerun-if-changed=src/bridge.rs");
    println!("cargo::rerun-if-changed=src/entry.rs");
    println!("cargo::rerun-if-changed=../../cpp");
}
