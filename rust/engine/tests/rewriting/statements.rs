test_rule! { r#"on = "call"
name = "g"
edit = [{ op = "insert-after", text = "h();" }]"# =>
    insert_after_takes_a_line_of_its_own:
        "void g(), h();\nvoid f() {\n  g();«→\n  h();»\n}";
    insert_after_braces_a_branch:
        "void g(), h();\nvoid f(bool b) { if (b) «g();→{ g(); h(); }» else return; }";
    insert_after_braces_a_loop_body:
        "void g(), h();\nvoid f(int n) { while (n--) «g();→{ g(); h(); }» }";
    insert_after_is_not_repeated:
        "void g(), h();\nvoid f() {\n  g();\n  h();\n}";
    insert_after_stays_in_a_lambda:
        "void g(), h();\nauto f = [] { g();«→ h();» };";
    insert_after_refuses_a_conditional_operand:
        "bool g(); void h();\nvoid f(bool b) { b && g(); }⟦⟧";
    insert_after_refuses_a_returned_value:
        "int g(); void h();\nint f() { return g(); }⟦⟧";
    insert_after_respects_an_ignore_comment:
        "void g(), h();\nvoid f() {\n  g(); // cudaxform: ignore\n}";
}

test_rule! { r#"on = "call"
name = "g"
edit = [{ op = "insert-before", text = "h();" }]"# =>
    insert_before_follows_a_label:
        "void g(), h();\nvoid f(int n) { switch (n) { case 1: «→h(); »g(); } }";
    insert_before_precedes_a_declaration:
        "int g(); void h();\nint f() {\n  «→h();\n  »int n = g();\n  return n;\n}";
    insert_before_refuses_a_loop_condition:
        "bool g(); void h();\nvoid f() { while (g()) {} }⟦⟧";
}

test_rule! { r#"pattern = "g($$$_);"
fix = ''"# =>
    empty_fix_removes_the_line:
        "void g(int);\nvoid f() {\n«  g(1);\n→»}";
    empty_fix_refuses_to_drop_a_side_effect:
        "void g(int);\nvoid f(int i) { g(i++); }⟦side effect⟧";
}

test_rule! { r#"pattern = "g();"
fix = """# =>
    removal_leaves_a_block_for_an_openmp_directive:
        "void g(), h();\nvoid f() {\n#pragma omp master\n  «g();→{}»\n  _Pragma(\"omp single\") «g();→{}»\n  h();\n}";
}

test_rule! { r#"on = "loop"
edit = [{ op = "insert-before", text = "g();" }]"# =>
    insertion_between_collapsed_loops_is_refused:
        "void g();\nvoid f() {\n#pragma omp for collapse(2)\n  for (int i = 0; i < 2; i++)\n    for (int j = 0; j < 2; j++);⟦collapse⟧\n}";
}

test_rule! { r#"pattern = "if (true) { $$$body }"
fix = "$$$body""# =>
    unwrapped_declarations_keep_their_scope:
        "struct R { ~R(); };\nvoid g();\nvoid f() { «if (true) →»{ R r; g(); } g(); }";
}

test_rule! { r#"pattern = "g(); $$$body h();"
fix = "{ $$$body }""# =>
    wrapped_declarations_are_not_destroyed_earlier:
        "struct R { ~R(); };\nvoid g(), h(), k();\nvoid f() { g(); R r; h(); k(); }⟦destroyed earlier⟧";
}

test_rule! { r#"pattern = "for (int $i = 0; $i < $n; $i++) $p[$i] = $v;"
fix = "fill($p, $n, $v);""# =>
    invariant_operands_leave_a_loop:
        "void fill(int *, int, int);\nvoid f(int *p, int n) { «for (int i = 0; i < n; i++) p[i] = n;→fill(p, n, n);» }";
    operand_that_the_loop_writes_stays:
        "void fill(int *, int, int);\nvoid f(int *p) { for (int i = 0; i < 3; i++) p[i] = p[0] + 1; }⟦boundary of a loop⟧";
}

test_rule! { r#"on = "function"
name = "run"
edit = [{ op = "localize", decl = "int scale", value = "2" }]"# =>
    localize_refuses_a_write:
        "int scale;\nvoid step() { scale++; }⟦may write⟧\nvoid run() { step(); }";
    localize_refuses_a_read_in_a_destructor:
        "int scale, last;\nstruct L { ~L() { last = scale; } };\nint run() { L l; return scale; }⟦still mean the global⟧";
    localize_refuses_a_read_behind_a_pointer:
        "int scale;\nint get() { return scale; }\nauto pointer = get;\nint run() { return pointer() + scale; }⟦still mean the global⟧";
}

test_rule! { r#"on = "launch"
edit = [{ op = "pass-down", decl = "cudaStream_t s", default = "0", until = "cudaStreamDestroy" }, { op = "set-config", stream = "{{ passed }}" }]"# =>
    pass_down_takes_a_variable_between_its_creation_and_its_end:
        "__global__ void k() {}\nvoid f() { for (;;) { cudaStream_t t; cudaStreamCreate(&t); k<<<1, 1«→, 0, t»>>>(); cudaStreamDestroy(t); } }";
    pass_down_takes_a_field_between_its_creation_and_its_end:
        "__global__ void k() {}\nstruct S { cudaStream_t t;\nvoid f() { k<<<1, 1>>>(); cudaStreamCreate(&t); k<<<2, 1«→, 0, t»>>>(); }\nvoid g() { k<<<3, 1«→, 0, t»>>>(); cudaStreamDestroy(t); k<<<4, 1>>>(); } };";
    pass_down_skips_an_output_parameter:
        "__global__ void k() {}\nvoid f(cudaStream_t &t) { k<<<1, 1>>>(); cudaStreamCreate(&t); }";
    pass_down_skips_a_variable_that_a_callee_ends:
        "__global__ void k() {}\nvoid end(cudaStream_t t) { cudaStreamDestroy(t); }\nvoid f(cudaStream_t t) { end(t); k<<<1, 1>>>(); }";
    pass_down_skips_a_creation_that_a_jump_bypasses:
        "__global__ void k() {}\nvoid f(bool b) { cudaStream_t t; if (b) goto end; cudaStreamCreate(&t); end: k<<<1, 1>>>(); }";
    pass_down_skips_a_lambda_that_runs_after_the_end:
        "__global__ void k() {}\nvoid f(cudaStream_t t) { auto run = [&] { k<<<1, 1>>>(); }; cudaStreamDestroy(t); run(); }";
}

test_rule! { r#"on = "launch"
edit = [{ op = "repeat", head = "for (int turn = 0; turn < 2; ++turn)" }]"# =>
    repeat_refuses_an_array_that_points_to_managed_memory:
        "__managed__ int n;\n__global__ void k(int) {}\nvoid f() { void *a[] = {&n};⟦read this argument again⟧\ncudaLaunchKernel((void *)k, 1, 1, a, 0, 0); }";
}

test_rule! { r#"pattern = "$k<<<$g, $b>>>($$$args)"
fix = "$k<<<$g, $b, 0, s>>>($$$args)""# =>
    fix_keeps_the_variadic_arguments_of_a_macro:
        "cudaStream_t s;\n__global__ void a(int) {}\n__global__ void b(int, int, int) {}\n#define RUN(k, ...) \\\n  k<<<1, 1«→, 0, s»>>>(__VA_ARGS__)\nvoid f() { RUN(a, 1); RUN(b, 1, 2, 3); }";
    fix_keeps_parentheses_that_shield_commas:
        "cudaStream_t s;\n__global__ void a() {}\n#define CHECK(x) do { x; } while (0)\nvoid f() { CHECK((a<<<1, 1«→, 0, s»>>>())); }";
}

test_rule! { r#"pattern = "for (int $i = 0; $i < $n; $i++) $body"
fix = "for (int $i = 0; $i < $n; ++$i) $body""# =>
    fix_keeps_the_pragma_of_a_nested_loop:
        "__device__ void f(float *p) {\n  for (int i = 0; i < 9; «i++→++i»)\n#pragma unroll\n    for (int j = 0; j < 4; ++j) p[i] += j;\n}";
}

test_rule! { r#"pattern = "cudaFree($p);"
fix = "RELEASE($p);""# =>
    fix_may_use_a_macro_that_nothing_expands_yet:
        "#define RELEASE(p) do { if (p) cudaFree(p); } while (0)\nvoid f(float *p) { «cudaFree→RELEASE»(p); }";
}

test_rule! { r#"pattern = ["for (int $i = 0; $i < $n; $i++) $p[$i] = 0;", "$p[$n] += 1;"]
fix = "clear($p, $n);""# =>
    array_leaves_a_loop:
        "void clear(int *, int);\nvoid f() { int a[4]; «for (int i = 0; i < 4; i++) a[i] = 0;→clear(a, 4);» }";
    parallel_loop_keeps_its_form:
        "void clear(int *, int);\nvoid f(int *p) {\n#pragma omp parallel for\n  for (int i = 0; i < 4; i++) p[i] = 0;⟦keep its form⟧\n}";
    atomic_statement_keeps_its_form:
        "void clear(int *, int);\nvoid f(int *p) {\n#pragma omp atomic\n  p[0] += 1;⟦keep its form⟧\n}";
}

test_rule! { r#"pattern = "$k<<<$g, $b>>>($$$args)"
fix = "$k<<<$g, $b, 0, 0>>>($$$args)""# =>
    fix_keeps_a_forwarded_pack:
        "int next(int);\n__global__ void k(int) {}\ntemplate <class K, class... A> void run(K kernel, A... a) { kernel<<<1, 2«→, 0, 0»>>>(next(a)...); }\nvoid f() { run(k, 1); }";
}

test_rule! { r#"pattern = "int $t = $a; $a = $b; $b = $t;"
fix = "swap($a, $b);""# =>
    repeated_operands_match_across_an_assignment:
        "void swap(int &, int &);\nvoid f(int *p, int i) { «int t = p[0]; p[0] = p[i]; p[i] = t;→swap(p[0], p[i]);» }";
    repeated_operand_with_an_assigned_part_is_refused:
        "void swap(int &, int &);\nvoid f(int *p, int i) { int t = i; i = p[i]; p[i] = t; }⟦not the same operand⟧";
}

test_rule! { r##"pattern = "g();"
fix = "#ifdef DEBUG\nh();\n#endif""## =>
    fix_gives_directives_their_own_lines:
        "void g(), h();\nvoid f(int n) {\n  if (n) «g();→{\n  #ifdef DEBUG\n  h();\n  #endif\n  }»\n}";
}

test_rule! { r#"pattern = "for (int $i = 0; $i < $n; $i++) $body"
fix = "visit($n, [&](int $i) { $body; });""# =>
    fix_refuses_to_move_a_return_into_a_lambda:
        "template <class F> void visit(int, F);\nvoid f(int *p) { for (int i = 0; i < 4; i++) { if (p[i]) ⟦would leave a lambda only⟧return; } }";
}

test_rule! { r#"pattern = "flush();"
fix = """# =>
    fix_refuses_to_delete_the_value_of_a_statement_expression:
        "int flush(), mark();\nint f() { return ({ mark(); ⟦the value of a statement expression⟧flush(); }); }";
}

test_rule! { r#"pattern = "extern __shared__ $T $name[];"
fix = "__shared__ $T $name[8];""# =>
    each_local_extern_declaration_can_become_a_definition:
        "__global__ void a() { «extern →»__shared__ int t[«→8»]; t[0] = 0; }\n__global__ void b() { «extern →»__shared__ int t[«→8»]; t[1] = 0; }";
}

test_rule! { r#"pattern = "$v = make($a, $b);"
fix = "$v.x = $a; $v.y = $b;""# =>
    fix_refuses_to_read_a_member_after_assigning_it:
        "struct V { int x, y; };\nV make(int, int);\nvoid f(V v) { v = make(-v.y, v.x); }⟦after the fix assigns⟧";
    fix_reads_another_member_after_an_assignment:
        "struct V { int x, y; };\nV make(int, int);\nvoid f(V v) { «v = make(1, v.y);→v.x = 1; v.y = v.y;» }";
}

test_rule! { r#"pattern = "fill($p, $v);"
fix = "$p[0] = $v; $p[1] = $v;""# =>
    fix_refuses_to_read_an_element_after_assigning_one:
        "void fill(int *, int);\nvoid f(int *p) { fill(p, p[0] + 1); }⟦after the fix assigns⟧";
    fix_reads_a_local_after_assigning_an_element:
        "void fill(int *, int);\nvoid f(int *p, int v) { «fill(p, v);→p[0] = v; p[1] = v;» }";
}

test_rule! { r#"pattern = "for (int $i = 0; $i < $n; ++$i) $p[$i] = $v;"
fix = "fill($p, $n, $v);""# =>
    fix_refuses_to_divide_outside_a_loop_that_may_not_run:
        "void fill(int *, int, int);\nvoid f(int *p, int n) { for (int i = 0; i < n; ++i) p[i] = 8 / n; }⟦guards it⟧";
    fix_takes_the_row_of_an_array_out_of_a_loop:
        "void fill(int *, int, int);\nvoid f(int r) { int m[2][2]; «for (int i = 0; i < 2; ++i) m[r][i] = 0;→fill(m[r], 2, 0);» }";
}

test_rule! { r#"pattern = "take($x); $$$middle give();"
fix = "$$$middle take($x); give();""# =>
    fix_refuses_to_move_a_side_effect_past_a_return:
        "void take(int), give(); int next();\nvoid f(int c) { take(next()); if (c) return; give(); }⟦may jump past⟧";
}

test_rule! { r#"pattern = "INDEX($i, $j)"
fix = "get($i, $j)""# =>
    fix_refuses_a_macro_whose_body_an_operator_splits:
        "int get(int, int);\n#define INDEX(i, j) i * 8 + j\nint f(int a) { return 2 * INDEX(a, a); }⟦a part of its body⟧";
    fix_replaces_a_loose_macro_that_is_one_operand:
        "int get(int, int);\n#define INDEX(i, j) i * 8 + j\nint f(int a) { return «INDEX→get»(a, a) + 1; }";
}

test_rule! { r#"pattern = "while (once()) { $$$body }"
fix = "run([&] { $$$body });""# =>
    fix_moves_statements_into_a_lambda:
        "bool once(); template <class F> void run(F);\nvoid f(int i) { «while (once()) { i++; }→run([&] { i++; });» }";
    fix_refuses_to_move_the_name_of_a_function_into_a_lambda:
        "bool once(const char * = 0); template <class F> void run(F);\nvoid f() { while (once()) { once(__func__); } }⟦would name a lambda⟧";
}

test_rule! { r#"on = "call"
name = "g"
edit = [{ op = "insert-after", text = "h();" }]"# =>
    insert_after_refuses_a_thrown_value:
        "int g(); void h();\nvoid f() { throw g(); }⟦in a `throw`⟧";
    insert_after_refuses_a_member_initializer:
        "int g(); void h();\nstruct S { int n; S() : n(g()) {} };⟦in a member initializer⟧";
}

test_rule! { r#"on = "function"
name = "f"
edit = [{ op = "insert-at-start", text = "h();" }]"# =>
    insert_at_start_refuses_a_call_in_a_constexpr_function:
        "void h();\nconstexpr int f() { return 1; }⟦is `constexpr`⟧";
    insert_at_start_accepts_a_constexpr_call:
        "constexpr void h() {}\nconstexpr int f() {«→ h();» return 1; }";
}
