//! A source in, an answer out. `/*a*/` and `/*b*/` precede the nodes that a query receives.

use cudaxform_analysis::control_flow::{dominates, get_trip_count, reaches};
use cudaxform_analysis::cuda::convergence::is_split_across_branches;
use cudaxform_analysis::cuda::uniformity::find_divergent_collective_calls;
use cudaxform_analysis::cuda::wait::{waits_for_other_block, waits_for_other_thread};
use cudaxform_analysis::enumerations::{NumericUse, classify_numeric_use};
use cudaxform_analysis::{Answer, SideEffects};
use cudaxform_tests::in_process::{find_marked, parse_source};

/// Declares a test for each `name: "code" => pattern;`. The code replaces `@` in `$context`.
macro_rules! test_query {
    ($context:literal, |$program:ident| $query:expr => $($name:ident: $code:literal => $expected:pat,)*) => {
        $(#[test]
        fn $name() {
            let $program = &*parse_source(&$context.replace('@', $code));
            std::assert_matches!($query, $expected);
        })*
    };
}

test_query! { "int a(), b(); void f(int n) { @ }",
    |program| dominates(find_marked(program, "a"), find_marked(program, "b")) =>
    statement_dominates_the_next: "/*a*/a(); /*b*/b();" => Answer::Yes,
    statement_does_not_dominate_an_earlier_one: "/*b*/b(); /*a*/a();" => Answer::No,
    branch_does_not_dominate_the_join: "if (n) /*a*/a(); /*b*/b();" => Answer::No,
    branch_dominates_after_an_early_return: "if (n) /*a*/a(); else return; /*b*/b();" => Answer::Yes,
    loop_body_does_not_dominate_the_exit: "while (n--) /*a*/a(); /*b*/b();" => Answer::No,
    do_body_dominates_the_exit: "do /*a*/a(); while (n--); /*b*/b();" => Answer::Yes,
    goto_breaks_dominance: "if (n) goto end; /*a*/a(); end: /*b*/b();" => Answer::No,
    case_label_breaks_dominance: "switch (n) { case 0: /*a*/a(); case 1: /*b*/b(); }" => Answer::No,
    short_circuit_breaks_dominance: "n && /*a*/a(); /*b*/b();" => Answer::No,
    unsequenced_operands_are_unknown: "n = (/*a*/a()) + /*b*/b();" => Answer::Unknown(_),
    lambda_body_is_unknown: "/*a*/a(); auto later = [] { /*b*/b(); };" => Answer::Unknown(_),
}

test_query! { "int a(), b(); void f(int n) { @ }",
    |program| reaches(find_marked(program, "a"), find_marked(program, "b"), None) =>
    back_edge_reaches_an_earlier_statement: "while (n--) { /*b*/b(); /*a*/a(); }" => Answer::Yes,
    break_prevents_the_back_edge: "while (n--) { /*b*/b(); /*a*/a(); break; }" => Answer::No,
    branch_does_not_reach_its_alternative: "if (n) /*a*/a(); else /*b*/b();" => Answer::No,
}

test_query! { "void f(int n) { /*a*/@ }", |program| get_trip_count(find_marked(program, "a")) =>
    trip_count_rounds_up: "for (int i = 0; i < 10; i += 4) {}" => Some(3),
    trip_count_of_a_halving_loop: "for (int i = 16; i > 0; i >>= 1) {}" => Some(5),
    trip_count_needs_a_constant_bound: "for (int i = 0; i < n; ++i) {}" => None,
    trip_count_needs_an_unmodified_variable: "for (int i = 0; i < 4; ++i) { i += n; }" => None,
}

test_query! { "int global, declared();
int reads() { return global; }
int writes() { return ++global; }
int counts(int n) { int sum = 0; while (n--) sum += n; return sum; }
int f(int n, volatile int *flag, int (*pointer)()) { return /*a*/@; }",
    |program| SideEffects::default().has_side_effects(find_marked(program, "a")) =>
    arithmetic_is_pure: "n * 2 + global" => Answer::No,
    reading_function_is_pure: "reads()" => Answer::No,
    writes_to_locals_are_pure: "counts(n)" => Answer::No,
    library_math_is_pure: "sqrtf(n)" => Answer::No,
    sizeof_operand_is_not_evaluated: "sizeof(n++)" => Answer::No,
    increment_is_a_side_effect: "n++" => Answer::Yes,
    writing_function_has_a_side_effect: "writes()" => Answer::Yes,
    volatile_read_is_a_side_effect: "*flag" => Answer::Yes,
    function_without_a_body_is_unknown: "declared()" => Answer::Unknown(_),
    indirect_call_is_unknown: "pointer()" => Answer::Unknown(_),
}

test_query! { "/*a*/__global__ void k(int n) { @ }",
    |program| find_divergent_collective_calls(find_marked(program, "a").entity().unwrap()).len() =>
    parameter_condition_is_uniform: "if (n) __syncthreads();" => 0,
    block_index_condition_is_uniform: "if (blockIdx.x < n) __syncthreads();" => 0,
    thread_index_condition_diverges: "if (threadIdx.x < n) __syncthreads();" => 1,
    early_return_diverges: "int i = threadIdx.x; if (i >= n) return; __syncthreads();" => 1,
    binding_diverges: "struct P { unsigned a, b; }; auto [a, b] = P{0, threadIdx.x}; if (b) __syncthreads();" => 1,
    member_initializer_diverges: "struct I { int i = threadIdx.x; }; if (I{}.i) __syncthreads();" => 1,
    constant_member_initializer_is_uniform: "struct I { int i = 2; }; if (I{}.i < n) __syncthreads();" => 0,
    default_argument_diverges: "struct I { static __device__ int get(int i = threadIdx.x) { return i; } }; if (I::get()) __syncthreads();" => 1,
    barrier_in_a_destructor_diverges: "struct G { __device__ ~G() { __syncthreads(); } }; if (threadIdx.x) return; G guard;" => 1,
    range_of_a_class_diverges: "struct R { int *p; __device__ int *begin() { return p + threadIdx.x; } __device__ int *end() { return p + 64; } }; for (int i : R{}) __syncthreads();" => 1,
    threads_reconverge_after_a_branch: "if (threadIdx.x) n = 0; __syncthreads();" => 0,
}

test_query! { "__global__ void k(int n, int *lock, volatile int *flag) { /*a*/@ }",
    |program| waits_for_other_block(find_marked(program, "a")) =>
    counted_loop_does_not_wait: "for (int i = 0; i < n; ++i) lock[i] = 0;" => Answer::No,
    volatile_poll_may_wait: "while (*flag == 0) {}" => Answer::Unknown(_),
    spin_lock_may_wait: "while (atomicCAS(lock, 0, 1) != 0) {}" => Answer::Unknown(_),
}

test_query! { "__global__ void k(int n) { __shared__ volatile int flag; __shared__ int cell; /*a*/@ }",
    |program| waits_for_other_thread(find_marked(program, "a")) =>
    poll_of_shared_memory_may_wait: "while (flag == 0) { ++n; }" => Answer::Unknown(_),
    lock_in_shared_memory_may_wait: "for (;;) if (!atomicExch(&cell, 1)) break;" => Answer::Unknown(_),
    loop_with_a_barrier_does_not_wait: "while (flag) __syncthreads();" => Answer::No,
    loop_with_a_shared_bound_does_not_wait: "for (int i = 0; i < cell; ++i) ++n;" => Answer::No,
}

test_query! { "__device__ int f(int v) { return /*a*/__shfl_sync(~0u, v, 0); }
    __global__ void k(int n) { int t = threadIdx.x; @ }",
    |program| is_split_across_branches(find_marked(program, "a")) =>
    calls_in_both_divergent_arms_are_split: "if (t & 1) f(1); else f(2);" => true,
    calls_around_a_divergent_return_are_split: "if (t & 1) { f(1); return; } f(2);" => true,
    calls_in_divergent_cases_are_split: "switch (t) { case 0: f(1); break; default: f(2); }" => true,
    calls_in_uniform_arms_are_not_split: "if (n) f(1); else f(2);" => false,
    calls_with_other_masks_are_not_split: "if (t & 1) f(1); else __shfl_sync(5, 2, 0);" => false,
}

test_query! { "int g(int code) { return code == 3; } void f(cudaError_t e, int *table) { @ }",
    |program| classify_numeric_use(find_marked(program, "a")) =>
    condition_relies_on_zero: "if (/*a*/e) return;" => Some(NumericUse::Zero),
    comparison_with_zero_relies_on_zero: "0 != /*a*/e;" => Some(NumericUse::Zero),
    comparison_with_an_enumerator_is_no_numeric_use: "cudaErrorNotReady == /*a*/e;" => None,
    subscript_relies_on_any_value: "table[/*a*/e];" => Some(NumericUse::Any),
    numeric_case_relies_on_any_value: "switch (/*a*/e) { case 2:; }" => Some(NumericUse::Any),
    copy_to_a_variable_is_followed: "int code = /*a*/e; code == 2;" => Some(NumericUse::Any),
    copy_to_a_parameter_is_followed: "g(/*a*/e);" => Some(NumericUse::Any),
    cast_of_a_number_relies_on_its_value: "e = /*a*/(cudaError_t)2;" => Some(NumericUse::Any),
}

test_query! { "__global__ void k(int n) { if (@) /*a*/__syncthreads(); else __syncthreads(); }",
    |program| is_split_across_branches(find_marked(program, "a")) =>
    barriers_of_specialized_warps_are_split: "threadIdx.x / 32" => true,
    barriers_under_a_uniform_condition_are_not_split: "n" => false,
}

test_query! { "__global__ void k(volatile int *flag) { int seen = 0; @ }",
    |program| waits_for_other_block(find_marked(program, "a")) =>
    poll_through_a_capture_may_wait: "auto poll = [&] { seen = *flag; }; /*a*/while (!seen) poll();" => Answer::Unknown(_),
    poll_through_a_reference_may_wait: "int &alias = seen; /*a*/while (!seen) alias = *flag;" => Answer::Unknown(_),
    poll_behind_a_pointer_may_wait: "int *alias = &seen; /*a*/while (!*alias) seen = *flag;" => Answer::Unknown(_),
    loop_in_assembly_may_wait: r#"/*a*/asm("L: ld.acquire.gpu.b32 v, [%0]; @p bra L;" :: "l"(flag));"# => Answer::Unknown(_),
}

test_query! { "/*a*/__global__ void k() { if ((blockIdx.x * blockDim.x + threadIdx.x) / 32) return; __syncwarp(); }
    void f() { k<<<2, @>>>(); }",
    |program| find_divergent_collective_calls(find_marked(program, "a").entity().unwrap()).len() =>
    global_warp_index_is_uniform_in_whole_warps: "64" => 0,
    global_warp_index_diverges_after_a_partial_warp: "48" => 1,
}
