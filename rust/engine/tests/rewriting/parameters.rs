test_rule! { r#"on = "kernel"
name = "k"
edit = [{ op = "add-param", decl = "int t", value = "7" }]"# =>
    add_param_reaches_each_declaration:
        "__global__ void k(int«→, int t»);\n__global__ void k(int n«→, int t») {}\nvoid f() { k<<<1, 1>>>(1«→, 7»); }";
    add_param_replaces_void:
        "__global__ void k(«void→int t») {}\nvoid f() { k<<<1, 1>>>(«→7»); }";
    add_param_spells_out_a_default:
        "__global__ void k(int n« = 3→, int t») {}\nvoid f() { k<<<1, 1>>>(«→3, 7»); }";
    add_param_spells_out_a_braced_default:
        "__global__ void k(dim3 d« = {1, 2}→, int t») {}\nvoid f() { k<<<1, 1>>>(«→{1, 2}, 7»); }";
    add_param_refuses_to_flip_a_trait:
        "#include <type_traits>\n__global__ void k(int = 0) {}\ntemplate <class F> int g(F) { if constexpr (std::is_invocable_v<F, int>) return 1; return 0; }⟦other branch⟧\nint f() { return g(k); }";
    add_param_precedes_a_pack:
        "template <class... T> __global__ void k(«→int t, »T... rest) {}\nvoid f() { k<<<1, 1>>>(«→7, »1, 2); }";
    add_param_reaches_an_explicit_instantiation:
        "template <class T> __global__ void k(T«→, int t») {}\ntemplate __global__ void k<int>(int«→, int»);";
    add_param_edits_a_macro_whose_uses_agree:
        "__global__ void k(int«→, int t») {}\n#define RUN(n) k<<<1, 1>>>(n«→, 7»)\nvoid f() { RUN(1); RUN(2); }";
    add_param_edits_the_use_of_a_shared_variadic_macro:
        "__global__ void k(int«→, int t») {}\n__global__ void j(int) {}\n#define RUN(g, ...) g<<<1, 1>>>(__VA_ARGS__)\nvoid f() { RUN(k, 1«→, 7»); RUN(j, 2); }";
    add_param_refuses_a_macro_whose_uses_differ:
        "__global__ void k() {}\n__global__ void j() {}\n#define RUN(g) g<<<1, 1>>>()⟦do not all need the same edit⟧\nvoid f() { RUN(k); RUN(j); }";
    add_param_reaches_an_inactive_branch:
        "__global__ void k(«→int t») {}\n#ifdef DEBUG\nvoid f() { k<<<1, 1>>>(«→7»); }\n#endif\n";
    add_param_refuses_an_argument_of_an_undeclared_function:
        "__global__ void k() {}\n#ifdef OTHER\nvoid f() { missing::launch(k); }⟦`k`⟧\n#endif\n";
    add_param_skips_a_dead_branch:
        "__global__ void k(«→int t») {}\n#if 0\nvoid f() { k<<<1, 1>>>(); }\n#endif\n";
    add_param_refuses_an_unexpanded_macro:
        "__global__ void k() {}\n#define RUN k<<<1, 1>>>()⟦nothing expands⟧\n";
    add_param_refuses_a_pointer_that_holds_two_kernels:
        "__global__ void k() {}\n__global__ void j() {}\nvoid f(bool b) { auto p = b ? k : j; p<<<1, 1>>>(); }⟦⟧";
    add_param_follows_auto:
        "__global__ void k(«→int t») {}\nvoid f() { auto p = k; p<<<1, 1>>>(«→7»); }";
    add_param_leaves_an_occupancy_query:
        "__global__ void k(«→int t») {}\nvoid f(cudaFuncAttributes *a) { cudaFuncGetAttributes(a, k); }";
    add_param_reaches_a_configured_launch:
        "__global__ void k(int«→, int t») {}\nvoid f(cudaLaunchConfig_t c) { cudaLaunchKernelEx(&c, k, 1«→, 7»); }";
    add_param_leaves_a_namesake:
        "__global__ void k(«→int t») {}\nnamespace n { __global__ void k() {} }\nvoid f() { n::k<<<1, 1>>>(); }";
    add_param_refuses_to_capture_a_global:
        "__device__ int t;\n__global__ void k(int *p) { *p = t; }⟦`t`⟧";
    add_param_refuses_an_overload_collision:
        "__global__ void k() {}\nvoid k(int);⟦⟧";
}

test_rule! { r#"on = "function"
name = "g"
edit = [{ op = "remove-param", name = "b" }]"# =>
    remove_param_takes_the_first:
        "int g(«int b, →»int a) { return a; }\nint f() { return g(«1, →»2); }";
    remove_param_takes_the_last:
        "int g(int a«, int b→») { return a; }\nint f() { return g(1«, 2→»); }";
    remove_param_refuses_a_used_parameter:
        "int g(int b) { return b; }⟦`b`⟧";
    remove_param_refuses_to_drop_a_side_effect:
        "void g(int b) {}\nvoid f(int i) { g(i++); }⟦side effect⟧";
    remove_param_refuses_to_drop_an_unknown_call:
        "int next();\nvoid g(int b) {}\nvoid f() { g(next()); }⟦side effect⟧";
    remove_param_refuses_a_call_in_a_pragma:
        "constexpr int g(int b) { return 2; }\nvoid f() {\n#pragma omp parallel num_threads(g(1))⟦this pragma calls⟧\n{}\n}";
    remove_param_accepts_overloads_that_differ_in_constraints:
        "#include <type_traits>\ntemplate <class T> std::enable_if_t<sizeof(T) == 4> g(T«, int b→») {}\ntemplate <class T> std::enable_if_t<sizeof(T) == 8> g(T«, int b→») {}";
    remove_param_drops_a_pure_call:
        "int one() { return 1; }\nvoid g(«int b→») {}\nvoid f() { g(«one()→»); }";
}

test_rule! { r#"on = "launch"
edit = [{ op = "set-config", stream = "s" }]"# =>
    set_config_fills_an_omitted_slot:
        "__global__ void k() {}\nvoid f(cudaStream_t s) { k<<<1, 2«→, 0, s»>>>(); }";
    set_config_replaces_a_slot:
        "__global__ void k() {}\nvoid f(cudaStream_t s) { k<<<1, 2, 3, «0→s»>>>(); }";
    set_config_reaches_a_runtime_launch:
        "__global__ void k() {}\nvoid f(cudaStream_t s) { cudaLaunchKernel((void *)k, 1, 2, 0, 0, «0→s»); }";
    set_config_refuses_an_undeclared_name:
        "__global__ void k() {}\nvoid f() { k<<<1, 2>>>(); }⟦undeclared⟧";
}

test_rule! { r#"on = "function"
name = "g"
edit = [{ op = "param-to-template", name = "flag" }]"# =>
    to_template_removes_a_capture:
        "«int g(int x, bool flag)→template <bool flag> int g(int x)» { return [x«, flag→»] { return flag ? x : 0; }() + [«flag→»] { return flag; }(); }\nint f() { return «g(0, true)→g<true>(0)»; }";
    to_template_accepts_dynamic_shared_memory:
        "«→template <bool flag> »__device__ int g(«bool flag→») { extern __shared__ int tile[]; return tile[flag]; }";
    to_template_keeps_comments_in_both_calls:
        "«→template <bool flag> »int g(int n«, bool flag→») { return n; }\nint f(bool b) { return «g(/*n=*/1, b)→b ? g<true>(/*n=*/1) : g<false>(/*n=*/1)»; }";
    to_template_refuses_to_duplicate_an_initialisation:
        "int g(int n, bool flag) { static const int first = n; return first; }⟦its own static⟧";
    to_template_refuses_to_duplicate_shared_memory:
        "__device__ int g(bool flag) { __shared__ int tile[2]; return tile[flag]; }⟦its own static⟧";
    to_template_refuses_to_split_a_barrier:
        "__device__ void g(bool flag) { __syncthreads(); }\n__global__ void k() { g(threadIdx.x < 4); }⟦synchronizes threads⟧";
}

test_rule! { r#"on = "function"
name = "g"
edit = [{ op = "reorder-params", order = ["h"] }]"# =>
    reorder_moves_a_comment_before_the_comma:
        "void g(«int w /* pixels */, float h→float h, int w /* pixels */») {}";
}

test_rule! { r#"on = "function"
name = "*g"
edit = [{ op = "param-to-template", name = "flag" }]"# =>
    to_template_marks_a_dependent_member:
        "struct S { «→template <bool flag> »void g(«bool flag→») {} };\ntemplate <class T> void f(T s) { s.«g(true)→template g<true>()»; }\nvoid h() { f(S()); }";
}

test_rule! { r#"on = "function"
name = "g"
edit = [{ op = "bundle-params", names = ["w", "h"], decl = "Shape shape" }]"# =>
    bundle_casts_a_floating_point_literal:
        "struct Shape { int w; int h; };\nvoid g(«int w, int h→Shape shape») {}\nvoid f() { g(«4, 2.0→Shape{4, static_cast<int>(2.0)}»); }";
    bundle_refuses_a_class_with_a_constructor:
        "struct Shape { int w, h; Shape(int a, int b) : w(b), h(a) {} };⟦a constructor⟧\nvoid g(int w, int h) {}";
    bundle_refuses_a_class_with_bit_fields:
        "struct Shape { int w : 8, h : 8; };⟦bit-fields⟧\nvoid g(int w, int h) {}";
    bundle_refuses_a_name_that_becomes_a_string:
        "void show(const char *, int);\n#define SHOW(x) show(#x, x)\nvoid g(int w, int h) { SHOW(w); }⟦makes a string⟧";
    bundle_declares_a_pointer_to_an_array:
        "«→struct Shape {\n    float (*w)[4];\n    int h;\n};\n»void g(«float w[][4], int h→Shape shape») {}";
}

test_rule! { r#"on = "param"
name = "*count"
edit = [{ op = "set-type", to = "unsigned long" }]"# =>
    set_type_keeps_a_comparison_signed_at_the_same_width:
        "bool f(long i, «long→unsigned long» count) { return i < «count→static_cast<long>(count)»; }";
    set_type_keeps_a_compound_division_signed:
        "void f(int x, «int→unsigned long» count) { x %= «count→static_cast<long>(count)»; }";
    set_type_keeps_a_division_signed:
        "int f(int *x, «int→unsigned long» count) { return x[0] / «count→static_cast<long>(count)»; }";
    set_type_extends_an_alignment_mask:
        "bool f(«unsigned→unsigned long» count) { return (count & «0xffffffe0→static_cast<int>(0xffffffe0)») != 0; }";
}

test_rule! { r#"on = "function"
name = "f"
edit = [{ op = "remove-param", name = "unused" }]"# =>
    remove_refuses_an_attribute_with_an_index:
        "__attribute__((nonnull(2))) int f(int unused, int *p, int *q) { return *p; }⟦by its index⟧";
    remove_refuses_a_trailing_attribute_with_an_index:
        "void f(int unused, const char *text, ...) __attribute__((format(printf, 2, 3)));⟦by its index⟧";
}

test_rule! { r#"on = "function"
name = "A::load"
edit = [{ op = "add-param", decl = "int tick", value = "7" }]"# =>
    add_refuses_a_call_that_another_build_binds_to_another_class:
        "struct A { static void load() {} };\nstruct B { static void load() {} };\n#if __CUDA_ARCH__ / 100 == 12\nusing C = B;\n#else\nusing C = A;\n#endif\nvoid f() { C::load(); }⟦B::load⟧";
    add_reaches_a_member_template_without_its_keyword:
        "template <class T> struct A { template <int N> void load(«→int tick») {} };\ntemplate <class T> void f(A<T> a) { a.load<4>(«→7»); }\nvoid g() { f(A<int>()); }";
}

test_rule! { r#"on = "kernel"
edit = [{ op = "remove-param", name = "unused" }]"# =>
    removing_the_only_variadic_argument_leaves_an_optional_comma:
        "#define RUN(k, ...) k<<<1, 1>>>(0 __VA_OPT__(,) __VA_ARGS__)\n__global__ void k(int«, int unused→») {}\nvoid f() { RUN(k«, 1→»); }";
    removing_the_only_variadic_argument_leaves_a_pasted_comma:
        "#define RUN(k, ...) k<<<1, 1>>>(0, ##__VA_ARGS__)\n__global__ void k(int«, int unused→») {}\nvoid f() { RUN(k«, 1→»); }";
}

test_rule! { r#"on = "call"
name = "add"
edit = [{ op = "set-argument", name = "z", value = "7" }]"# =>
    set_argument_keeps_the_line_of_a_default:
        "int add(int y = __LINE__, int z = 0);\nint f() { return add(«→1, 7»); }";
    set_argument_spells_a_dependent_default:
        "template <class T> int add(T x, T y = T(2), int z = 0) { return x + y; }\nint f() { return add(1.5«→, 2.0, 7»); }";
}

test_rule! { r#"on = "function"
name = "f"
edit = [{ op = "add-param", decl = "int n", value = "7" }]"# =>
    a_returned_pointer_is_followed_into_another_build:
        "void f(«→int n») {}\nauto get() { return f; }\n#ifdef EXTRA\nvoid g() { get()(«→7»); }\n#endif";
    another_build_may_put_another_function_in_a_table:
        "void f() {}\nvoid g() {}\nvoid (*table[])() = {f,\n#ifdef EXTRA\ng,\n#endif\n};⟦does not change⟧";
    another_build_may_pass_another_function:
        "void run(void (*p)()) { p(); }\nvoid f() {}\nvoid g() { run(f); }\n#ifdef EXTRA\nvoid h() { run(g); }\n#endif⟦does not change⟧";
}

test_rule! { r#"on = "function"
name = "step"
edit = [{ op = "add-param", decl = "int n", value = "7" }]"# =>
    a_template_argument_of_a_library_is_an_obstacle:
        "#include <type_traits>\nvoid step() {}\nstd::integral_constant<decltype(&step), &step> constant;⟦template argument of a library⟧";
    a_template_parameter_is_followed_into_another_build:
        "void step(«→int n») {}\ntemplate <auto f> void run() {\n#ifdef OTHER\nf(«→7»);\n#endif\nf(«→7»); }\nvoid g() { run<step>(); }";
}

test_rule! { r#"on = "call"
name = "either"
edit = [{ op = "replace", with = "{{ call.args[0] }} || {{ call.args[1] }}" }]"# =>
    a_logical_operator_converts_as_the_call_did:
        "bool either(bool, bool);\nbool f(int a) { return «either(a, 0)→a || 0»; }";
}
