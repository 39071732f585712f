test_rule! { r#"on = "function"
name = ["old", "*::old"]
edit = [{ op = "rename", to = "fresh" }]"# =>
    rename_reaches_calls_and_addresses:
        "void «old→fresh»() {}\nvoid f() { «old→fresh»(); auto p = &«old→fresh»; }";
    rename_leaves_strings_and_comments:
        "const char *«old→fresh»() { return \"old\"; } // old\n";
    rename_leaves_a_variable_of_the_same_name:
        "void «old→fresh»() {}\nint f(int old) { return old; }";
    rename_reaches_a_using_declaration:
        "namespace n { void «old→fresh»() {} }\nusing n::«old→fresh»;\nvoid f() { «old→fresh»(); }";
    rename_reaches_a_noexcept_operand:
        "void «old→fresh»() {}\nvoid f() noexcept(noexcept(«old→fresh»())) {}";
    rename_reaches_overrides:
        "struct A { virtual void «old→fresh»() {} };\nstruct B : A { void «old→fresh»() override {} };";
    rename_reaches_a_dependent_member:
        "struct A { void «old→fresh»() {} };\ntemplate <class T> void g(T t) { t.«old→fresh»(); }\nvoid f() { g(A()); }";
    rename_refuses_an_uninstantiated_template:
        "struct A { void old() {} };\ntemplate <class T> void g(T t) { t.old(); }⟦nothing instantiates⟧";
    rename_refuses_the_target_of_an_alias:
        "extern \"C\" void old() {}\nvoid other() __attribute__((alias(\"old\")));⟦names the symbol⟧";
    rename_refuses_a_callee_of_assembly:
        "__device__ void old() {}\n__global__ void k() { asm(\"call.uni _Z3oldv, ();\"); }⟦names the symbol⟧";
    rename_refuses_a_pasted_name:
        "#define CAT(a, b) a##b\nvoid old() {}\nvoid f() { CAT(o, ld)(); }⟦pastes⟧";
    rename_refuses_capture_by_a_local:
        "void old() {}\nvoid f(int fresh) { old(); }⟦`fresh`⟧";
    rename_refuses_the_name_of_a_macro:
        "#define fresh 1\nvoid old() {}⟦macro⟧";
    rename_refuses_a_better_overload:
        "void fresh(int) {}\nvoid old(long) {}\nvoid f() { old(1); }⟦`fresh`⟧";
}

test_rule! { r#"on = "param"
name = "p"
edit = [{ op = "add-attribute", attribute = "__restrict__" }]"# =>
    restrict_follows_the_pointer:
        "__global__ void k(float *«→__restrict__ »p) {}";
    restrict_is_not_repeated:
        "__global__ void k(float *__restrict__ p) {}";
    restrict_refuses_a_number:
        "__global__ void k(float p) {}⟦⟧";
}

test_rule! { r#"on = "param"
name = "p"
edit = [{ op = "add-attribute", attribute = "const" }]"# =>
    const_precedes_the_pointee:
        "__global__ void k(«→const »float *p) {}";
    const_refuses_a_pointer_behind_an_alias:
        "typedef float *Pointer;\n__global__ void k(Pointer p) {}⟦⟧";
    const_refuses_a_pointer_to_a_pointer:
        "__global__ void k(float **p) {}⟦⟧";
}

test_rule! { r#"on = "kernel"
name = "a"
edit = [{ op = "add-attribute", attribute = "__launch_bounds__(256)" }]"# =>
    bounds_refuse_a_shared_declaration:
        "__global__ void a(), b();⟦shares its declaration⟧\n__global__ void a() {}";
}

test_rule! { r#"on = "function"
name = "*::clear"
edit = [{ op = "rename", to = "reset" }]"# =>
    rename_refuses_to_satisfy_a_detection:
        "struct S { void clear(); };\ntemplate <class T, class = void> constexpr bool can = false;\ntemplate <class T> constexpr bool can<T, decltype(T().reset())> = true;\ntemplate <class T> void f(T t) { if constexpr (⟦select the other branch⟧can<decltype(t)>) {} }\nvoid g() { f(S()); }";
}

test_rule! { r#"on = "variable"
name = "count"
edit = [{ op = "rename", to = "total" }]"# =>
    rename_refuses_a_variable_that_assembly_names:
        "__device__ int count;\n__device__ void f() { asm(\"{\\n\\tst.global.u32 [count], 1; }\"); }⟦names the symbol⟧";
    rename_reaches_an_assumption:
        "int «count→total»;\nvoid f() { [[assume(«count→total» > 0)]]; }";
}

test_rule! { r#"on = "reference"
name = "Box"
edit = [{ op = "rename", to = "Cell" }]"# =>
    rename_reaches_a_deduction_guide:
        "template <class T> struct «Box→Cell» { T value; };\ntemplate <class T> «Box→Cell»(T) -> «Box→Cell»<T>;\n«Box→Cell» one{1};";
}
