test_rule! { r#"pattern = "sub($a, $b)"
fix = "$a - $b""# =>
    fix_needs_no_parentheses_in_a_return:
        "int sub(int, int);\nint f(int x) { return «sub(x, 1)→x - 1»; }";
    fix_parenthesizes_itself_in_a_product:
        "int sub(int, int);\nint f(int x) { return 2 * «sub(x, 1)→(x - 1)»; }";
    fix_parenthesizes_a_right_operand:
        "int sub(int, int);\nint f(int x) { return «sub(9, x + 1)→9 - (x + 1)»; }";
    fix_reaches_a_nested_match:
        "int sub(int, int);\nint f(int x) { return «sub(9, sub(x, 1))→9 - (x - 1)»; }";
    fix_keeps_a_macro_unexpanded:
        "#define N 4\nint sub(int, int);\nint f(int x) { return «sub(x, N)→x - N»; }";
    fix_refuses_another_type:
        "int sub(int, int);\nauto f(long x) { return sub(x, 1); }⟦type⟧";
    fix_leaves_a_member_of_the_same_name:
        "int sub(int, int);\nstruct A { int sub(int, int); };\nint f(A a) { return a.sub(«sub(2, 1)→2 - 1», 1); }";
}

test_rule! { r#"pattern = "square($x)"
fix = "$x * $x""# =>
    fix_repeats_a_pure_operand:
        "int square(int);\nint f(int *p) { return «square(p[0])→p[0] * p[0]»; }";
    fix_refuses_to_repeat_an_increment:
        "int square(int);\nint f(int i) { return square(i++); }⟦side effect⟧";
    fix_refuses_to_repeat_a_volatile_read:
        "int square(int);\nint f(volatile int *p) { return square(*p); }⟦side effect⟧";
    fix_refuses_to_repeat_a_constexpr_function_that_writes:
        "int square(int);\nconstexpr int next(int &i) { return ++i; }\nint f(int i) { return square(next(i)); }⟦side effect⟧";
}

test_rule! { r#"pattern = "$x / 2.0f"
types = { x = "float" }
fix = "$x * 0.5f""# =>
    pattern_ignores_the_spelling_of_a_literal:
        "float f(float x) { return «x / 2.f→x * 0.5f»; }";
    pattern_respects_the_type_of_a_literal:
        "float f(float x) { return x / 2.0; }";
    pattern_resolves_an_alias:
        "using real = float;\nreal f(real x) { return «x / 2.0f→x * 0.5f»; }";
    pattern_skips_another_operand_type:
        "float f(int x) { return x / 2.0f; }";
    pattern_refuses_instances_that_differ:
        "template <class T> float g(T x) { return x / 2.0f; }⟦only some⟧\nfloat f() { return g(1) + g(1.0f); }";
}

test_rule! { r#"pattern = "expf($x)"
fix = "__expf($x)""# =>
    fix_calls_an_intrinsic_in_a_device_lambda:
        "template <class F> void run(F);\nvoid f() { run([] __device__(float x) { return «expf→__expf»(x); }); }";
    fix_refuses_an_intrinsic_in_host_code:
        "float f(float x) { return expf(x); }⟦from the host code⟧";
    fix_refuses_an_intrinsic_in_host_device_code:
        "__host__ __device__ float f(float x) { return expf(x); }⟦from the host code⟧";
}

test_rule! { r#"pattern = "1.0f / sqrtf($x)"
fix = "rsqrtf($x)""# =>
    fix_calls_a_host_device_function_of_the_toolkit_on_the_host:
        "float f(float x) { return «1.0f / sqrtf→rsqrtf»(x); }";
}

test_rule! { r#"pattern = "1e9f"
fix = "get_limit()""# =>
    fix_refuses_a_folded_host_call_in_a_kernel:
        "constexpr float get_limit() { return 1; }\n__global__ void k(float *p) { *p = 1e9f; }⟦from the device code⟧";
    fix_calls_a_host_function_in_a_constant_expression:
        "constexpr float get_limit() { return 1; }\n__global__ void k() { constexpr float x = «1e9f→get_limit()»; }";
}

test_rule! { r#"pattern = "fmaf($a, $b, $c)"
fix = "$a * $b + $c""# =>
    fix_refuses_to_drop_a_conversion:
        "float f(int n) { return fmaf(n, n, 1.f); }⟦instead of `float`⟧";
    fix_keeps_a_conversion_that_the_operator_makes:
        "float f(int n, float x) { return «fmaf(n, x, 1.f)→n * x + 1.f»; }";
}

test_rule! { r#"pattern = "($n + 3) / 4"
fix = "divide($n)""# =>
    fix_does_not_join_a_keyword:
        "int divide(int);\nint f(int n) { return«(n + 3) / 4→ divide(n)»; }";
}

test_rule! { r#"pattern = "count($p)"
types = { p = "$T *" }
fix = "sizeof($T)""# =>
    deduced_type_is_spelled:
        "size_t count(void *);\nauto f(float *p, int (*q)[4]) { return «count(p)→sizeof(float)» + «count(q)→sizeof(int[4])»; }";
    deduced_type_of_an_instance_is_refused:
        "size_t count(void *);\ntemplate <class T> auto f(T *p) { return count(p); }⟦one instance⟧\nauto n = f<int>(0);";
    deduced_type_with_a_namesake_is_refused:
        "size_t count(void *);\nstruct A {};\nnamespace n { struct A {}; auto f(::A *p) { return count(p); } }⟦another type⟧";
    deduced_type_from_a_default_is_refused:
        "#ifndef N\n#define N 4\n#endif\nsize_t count(void *);\nauto f(int (*p)[N]) { return count(p); }⟦default of a macro⟧";
}

test_rule! { r#"pattern = "CHECK($x)"
fix = "check($x)""# =>
    macro_that_another_macro_invokes_is_refused:
        "void check(int);\n#define CHECK(e) (void)(e)\n#define ALIAS CHECK⟦another macro⟧\nvoid f() { CHECK(1); ALIAS(2); }";
}

test_rule! { r#"pattern = ["sum($x)", "total($x)"]
fix = "sum($x, 0)""# =>
    fix_keeps_explicit_template_arguments:
        "template <int W = 32> int sum(int, int = 0);\nint f() { return sum<16>(1«→, 0») + sum(2«→, 0»); }";
    fix_refuses_to_drop_template_arguments:
        "int sum(int, int);\ntemplate <int W = 32> int total(int);\nint f() { return total<16>(1); }⟦drop the template arguments⟧";
}

test_rule! { r#"pattern = "$o->run($x)"
fix = "$o->run($x, 0)""# =>
    fix_keeps_the_qualifier_of_a_member:
        "struct B { virtual void run(int, int = 0); };\nvoid f(B *b) { b->B::run(1«→, 0»); }";
}

test_rule! { r#"pattern = "is_less($a, $b)"
fix = "$a < $b""# =>
    fix_refuses_to_drop_the_conversion_of_an_argument:
        "bool is_less(int, int);\nbool f(int i, unsigned n) { return is_less(i, n); }⟦instead of `int`⟧";
}

test_rule! { r#"pattern = "shift($a, $b)"
fix = "$a >> $b""# =>
    fix_in_a_template_argument_gets_parentheses:
        "constexpr int shift(int a, int b) { return a; }\ntemplate <int N> struct T {};\nT<«shift(64, 1)→(64 >> 1)»> t;";
}

test_rule! { r#"pattern = "$a % $b"
fix = "wrap($a, $b)""# =>
    fix_refuses_a_variable_length_array:
        "__device__ int wrap(int, int);\n__global__ void k() { const int n = 9 % 5; float r[n]; }⟦not be a constant⟧";
    fix_refuses_a_reference_to_a_host_constant:
        "constexpr int N = 4;\n__device__ int wrap(const int &, const int &);\n__device__ int f(int i) { return i % N; }⟦host variable⟧";
    fix_passes_a_host_constant_by_value:
        "constexpr int N = 4;\n__device__ int wrap(int, int);\n__device__ int f(int i) { return «i % N→wrap(i, N)»; }";
}

test_rule! { r#"pattern = "powf($x, 2)"
fix = "$x * $x""# =>
    fix_edits_an_argument_for_its_strictest_expansion:
        "#define BOTH(e) (e, 1 / e)\nfloat f(float a) { return BOTH(«powf(a, 2)→(a * a)»); }";
    fix_refuses_to_put_one_argument_into_a_macro:
        "#define MORE(v, n) (1 + powf(v, n))\nfloat f(float a) { return MORE(a, 2); }⟦this use only⟧";
    fix_reaches_an_alias_in_an_inactive_branch:
        "#define POW powf\nfloat f(float a) {\n#ifdef DEBUG\n  a = «POW(a, 2)→a * a»;\n#endif\n  return «POW(a, 2)→a * a»;\n}";
    fix_refuses_an_alias_that_only_another_build_has:
        "#ifdef FAST\n#define F powf\n#else\n#define F fmaxf\n#endif\nfloat f(float a) { return F(a, 2); }⟦build⟧";
}

test_rule! { r#"pattern = "MUL($a, $b)"
fix = "$a * $b""# =>
    fix_refuses_an_argument_that_the_macro_splits:
        "#define MUL(a, b) a * b\nint f(int n) { return MUL(n + 1, n); }⟦another operator⟧";
}

test_rule! { r#"pattern = "require($c)"
fix = "REQUIRE($c)""# =>
    fix_encloses_the_commas_of_a_macro_argument:
        "#define REQUIRE(c) (void)(c)\nvoid require(bool);\ntemplate <int, int> bool b;\nvoid f() { «require(b<1, 2>)→REQUIRE((b<1, 2>))»; }";
}

test_rule! { r#"pattern = "$a = $a + $b"
fix = "$a += $b""# =>
    fix_refuses_to_make_an_operator_recursive:
        "struct V { int x; };\nV operator+(V a, V b) { return {a.x + b.x}; }\nvoid ⟦would call itself⟧operator+=(V &a, V b) { a = a + b; }";
}

test_rule! { r#"pattern = "$v.size() == 0"
fix = "$v.empty()""# =>
    fix_refuses_to_make_a_method_recursive:
        "struct Q { int size() const; bool empty() const; };\nbool ⟦would call itself⟧is_empty(const Q &q) { return q.size() == 0; }\nbool Q::empty() const { return is_empty(*this); }";
    fix_calls_the_method_of_a_member:
        "struct Q { int size() const; bool empty() const; };\nstruct P { Q q; bool empty() const { return q.«size() == 0→empty()»; } };";
}

test_rule! { r#"pattern = "square($x)"
fix = "$x * $x""# =>
    fix_refuses_to_repeat_the_counter:
        "int square(int);\nint f() { return square(⟦each copy has another value⟧__COUNTER__); }";
}

test_rule! { r#"on = "launch"
edit = [{ op = "replace", with = "use({{ launch.exact_callee }})" }]"# =>
    exact_callee_drops_the_reference_of_a_forwarded_type:
        "template <class K> void use(K);\ntemplate <class V> __global__ void k(V) {}\ntemplate <class T> void f(T &&v) { «k<<<1, 1>>>(v)→use(k<typename std::decay<decltype(v)>::type>)»; }\nvoid g(int n) { f(n); }";
}

test_rule! { r#"pattern = "expf($x)"
where = "expression.space == 'device'"
fix = "__expf($x)""# =>
    execution_space_is_read_in_every_build:
        "#ifdef CPU\n#define CALLABLE __host__ __device__\n#else\n#define CALLABLE __device__\n#endif\nCALLABLE float f(float x) { return expf(x); }";
}

test_rule! { r#"pattern = "less($a, $b)"
fix = "$a < $b""# =>
    fix_refuses_to_drop_a_conversion_to_unsigned:
        "bool less(unsigned, unsigned);\nbool f() { int i = -1, n = 4; return less(i, n); }⟦instead of `unsigned int`⟧";
    fix_drops_a_conversion_that_keeps_the_value:
        "bool less(long, long);\nbool f(int i) { return «less(i, 4)→i < 4»; }";
    fix_keeps_the_comments_of_operands:
        "bool less(int, int);\nbool f(int i) { return «less(i, // Row.\n 4 /* Limit. */)→i /* Row. */ < 4 /* Limit. */»; }";
}

test_rule! { r#"pattern = "if ($c) $x = $a; else $x = $b;"
fix = "$x = $c ? $a : $b;""# =>
    fix_refuses_a_common_type_that_changes_a_value:
        "void f(int c, long x, unsigned u) { if (c) x = -1; else x = u; }⟦instead of `long`⟧";
    fix_refuses_a_common_type_that_rounds:
        "void f(int c, int x, int n) { if (c) x = n; else x = 1.f; }⟦of type `float`⟧";
    fix_accepts_a_common_type_that_keeps_values:
        "void f(int c, float x, float y) { «if (c) x = 0; else x = y;→x = c ? 0 : y;» }";
}

test_rule! { r#"pattern = "show($v);"
fix = "print(\"%f\", $v);""# =>
    fix_refuses_an_unconverted_variadic_argument:
        "void show(double), print(const char *, ...);\nvoid f(int i) { show(i); }⟦instead of `double`⟧";
    fix_accepts_a_promoted_variadic_argument:
        "void show(double), print(const char *, ...);\nvoid f(float x) { «show(x);→print(\"%f\", x);» }";
}

test_rule! { r#"pattern = "swap($a, $b);"
fix = "{ int t = $a; $a = $b; $b = t; }""# =>
    fix_refuses_to_evaluate_an_index_after_assigning_it:
        "void swap(int &, int &);\nvoid f(int *p) { swap(p[0], p[p[0]]); }⟦after the fix assigns⟧";
    fix_assigns_independent_operands:
        "void swap(int &, int &);\nvoid f(int *p, int i) { «swap(p[0], p[i]);→{ int t = p[0]; p[0] = p[i]; p[i] = t; }» }";
}

test_rule! { r#"pattern = "if ($c) { $$$a } if ($c) { $$$b }"
fix = "if ($c) { $$$a $$$b }""# =>
    fix_refuses_to_merge_a_condition_that_a_body_assigns:
        "void g();\nvoid f(int s) { if (s == 0) { s = 1; } if (s == 0) { g(); } }⟦not the same operand twice⟧";
    fix_merges_a_condition_that_stays:
        "void g(int);\nvoid f(int s) { «if (s) { g(1); } if (s) { g(2); }→if (s) { g(1); g(2); }» }";
}

test_rule! { r#"pattern = "for ($i = 0; $i < $n; ++$i) $body"
fix = "for ($i = 0; $i < $n; $i++) $body""# =>
    fix_keeps_a_counter_in_its_loop:
        "void f(int *p, int i) { for (i = 0; i < 4; «++i→i++») { p[i] = 0; } }";
}

test_rule! { r#"pattern = "0.5"
fix = "0.5f"
allow_retype = true"# =>
    fix_refuses_to_select_a_host_template_in_a_kernel:
        "#include <cmath>\n__global__ void k(float *y) { *y = fmax(*y * 0.5, 1.0); }⟦host function⟧";
}

test_rule! { r#"pattern = "$p[$i]"
where = "expression.converted_to_prvalue"
fix = "load($p, $i)""# =>
    a_read_is_found_in_parentheses_and_branches:
        "int load(int *, int);\nvoid f(int *p) { (p[0]) = («p[1]→load(p, 1)») ? «p[2]→load(p, 2)» : «p[3]→load(p, 3)»; }";
}

test_rule! { r##"on = "loop"
edit = [{ op = "insert-before", text = "#pragma unroll" }]"## =>
    a_directive_gets_a_line_of_its_own:
        "void f(int *p) { *p = 1; «→\n#pragma unroll\n»for (int i = 0; i < 4; ++i) p[i]++; }";
}

test_rule! { r#"pattern = "add($p, $v);"
fix = "*$p += $v;""# =>
    fix_refuses_to_drop_a_truncation_in_an_assignment:
        "void add(int *, int);\nvoid f(int *p, float v) { add(p, v); }⟦instead of `int`⟧";
    fix_drops_a_widening_in_an_assignment:
        "void add(long *, long);\nvoid f(long *p, int v) { «add(p, v);→*p += v;» }";
}

test_rule! { r#"pattern = "at($p, $i)"
fix = "$p[$i]""# =>
    fix_refuses_to_drop_a_narrowing_of_an_index:
        "int at(int *, unsigned char);\nint f(int *p, int i) { return at(p, i); }⟦instead of `unsigned char`⟧";
    fix_drops_a_widening_of_an_index:
        "int at(int *, unsigned long);\nint f(int *p, int i) { return «at(p, i)→p[i]»; }";
}

test_rule! { r#"pattern = "both($a, $b)"
fix = "$a && $b""# =>
    fix_refuses_to_drop_a_truncation_in_a_condition:
        "bool both(int, int);\nbool f(float x) { return both(x, 1); }⟦instead of `int`⟧";
}

test_rule! { r#"pattern = "const $T $v = $x;"
fix = "const auto $v = $x;""# =>
    fix_refuses_to_deduce_another_type:
        "void f() { const float r = 3; }⟦instead of⟧";
    fix_deduces_the_same_type:
        "void f() { const «float→auto» r = 3.f; }";
}

test_rule! { r#"pattern = "STEP($a);"
fix = "step($a);""# =>
    a_statement_matches_a_macro_that_ends_in_a_semicolon:
        "void step(int);\n#define STEP(a) ++a;\nvoid f(int i) { «STEP→step»(i); }";
    a_statement_matches_a_macro_of_two_statements:
        "void step(int), g(int);\n#define STEP(a) g(a); g(0)\nvoid f(int i) { «STEP→step»(i); }";
}

test_rule! { r#"pattern = "GET_ID;"
fix = "const int id = 0;""# =>
    a_statement_matches_a_macro_that_declares:
        "#define GET_ID const int id = 0\nint f() { «GET_ID→const int id = 0»; return id; }";
}

test_rule! { r#"on = "call"
name = "g"
edit = [{ op = "replace", with = "{{ call.args[0] }} / 2" }]"# =>
    replace_refuses_to_drop_the_conversion_of_an_argument:
        "float g(float);\nfloat f(int n) { return g(n); }⟦converts this argument to `float`⟧";
}
