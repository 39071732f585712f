test_rule! { r#"on = "param"
name = "*count"
edit = [{ op = "set-type", to = "long", follow = true }]"# =>
    follow_widens_a_thread_index_behind_a_call:
        "__device__ «int→long» get_index() { return «blockIdx.x→static_cast<long>(blockIdx.x)» * blockDim.x; }\n__global__ void k(float *x, «int→long» count) { «int→long» i = get_index(); if (i < count) x[i] = 0; }";
    follow_widens_a_counter_that_is_tested_for_equality:
        "void f(float *x, «int→long» count) { for («int→long» i = 0; i != count; ++i) x[i] = 0; }";
    follow_widens_a_wrapped_difference:
        "float f(float *x, «unsigned→long» count, «unsigned→long» a, «unsigned→long» b) { «unsigned→long» d = a - b; return x[count + d]; }";
    follow_enters_a_deduced_parameter:
        "template <class T> void g(float *x, T n) { for («int→long» i = 0; i < n; ++i) x[i] = 0; }\nvoid f(«int→long» count) { g(nullptr, count); }";
    follow_refuses_an_explicit_template_argument:
        "template <class T> void g(T n) {}\nvoid f(int count) { g<int>(count); }⟦`g` takes `count` as `int`⟧";
    follow_refuses_a_narrow_library_parameter:
        "__global__ void k(int *p, int count) { atomicAdd(p, count); }⟦`atomicAdd` takes `count` as `int`⟧";
    follow_refuses_a_narrow_element:
        "void f(int *p, int count) { p[0] += count / 2; }⟦would truncate it⟧";
    follow_keeps_an_explicit_cast_to_a_narrow_element:
        "void f(int *p, «int→long» count) { p[0] = (int)count; p[1] = count % 8; p += count; }";
    follow_ends_at_the_dimensions_of_a_launch:
        "__global__ void k() {}\nvoid f(«int→long» count) { dim3 grid(count / 4); grid.y = count; k<<<count, 1>>>(); }";
    follow_refuses_a_field_that_is_written_to_a_file:
        "#include <cstdio>\nstruct Size { int n; };\nstruct Header { Size size; };\nvoid f(int count, FILE *file) { Header h; h.size.n = count; fwrite(&h, sizeof h, 1, file); }⟦relies on the layout⟧";
    follow_refuses_a_field_that_is_copied_from_bytes:
        "#include <cstring>\nstruct Header { int n; };\nvoid f(int count, char *bytes) { Header h; h.n = count; memcpy(&h, bytes, 4); }⟦relies on the layout⟧";
    follow_changes_a_field_in_a_pitched_row:
        "struct Cell { «int→long» n; };\nvoid f(«int→long» count, Cell *cells, size_t pitch) { ((Cell *)((char *)cells + pitch))->n = count; }";
    follow_ends_at_a_square_root:
        "#include <cmath>\ndouble f(«int→long» count) { return std::sqrt(count); }";
    follow_leaves_a_bit_that_is_shifted_out:
        "int f(«unsigned→long» count) { int n = 0; for (unsigned bit = 1; bit; bit <<= 1) if (bit < count) n++; return n; }";
    follow_refuses_a_template_that_hashes:
        "template <class T> void mix(T h) { h ^= h << 13; }\nvoid f(unsigned count) { mix(count); }⟦would truncate it⟧";
    follow_leaves_a_hash:
        "unsigned f(«int→long» count, unsigned h) { h = «h→static_cast<long>(h)» * 31 + count; return h; }";
    follow_refuses_a_member_of_a_union:
        "union Bits { int n; float x; };\nfloat f(int count) { Bits b; b.n = count; return b.x; }⟦union⟧";
}

test_rule! { r#"pattern = "$_ * $_"
where = "expression.may_overflow and expression.is_index"
edit = [{ op = "widen", to = "long" }]"# =>
    widen_leaves_a_source_that_a_narrow_element_takes:
        "__global__ void k(float *x, «int→long» n) { «int→long» i = «blockIdx.x→static_cast<long>(blockIdx.x)» * 32; if (i < n) x[i] = 0; }\nvoid f(int *h, int n) { for (int i = 0; i < n; i++) h[i] = i; k<<<1, 1>>>(nullptr, n); }";
    widen_refuses_a_product_that_is_truncated_later:
        "void f(int *p, int a, int b) { int i = a * b; int j = i + 1; p[i] = j; }⟦would truncate it⟧";
}

test_rule! { r#"on = "param"
name = "*count"
edit = [{ op = "set-type", to = "long" }]"# =>
    set_type_keeps_a_remainder_unsigned:
        "long f(«int→long» count, unsigned size) { return «count→static_cast<unsigned long>(count)» % size; }";
    set_type_compares_a_sentinel_at_the_old_width:
        "bool f(«unsigned→long» count) { return «count→static_cast<unsigned int>(count)» == ~0u; }";
    set_type_keeps_a_sign_extension:
        "int f(«int→long» count) { return («count→static_cast<int>(count)» << 24) >> 24; }";
    set_type_keeps_a_complement:
        "long f(«unsigned→long» count) { return ~«count→static_cast<unsigned int>(count)»; }";
    set_type_keeps_a_negative_step:
        "void f(«unsigned→long» count, int n) { unsigned back = -n; count += -1; count += «back→static_cast<int>(back)»; }";
    set_type_keeps_a_product_that_wraps_before_a_remainder:
        "unsigned f(«unsigned→long» count) { return («count→static_cast<unsigned int>(count)» * 7919u + 1) % 13; }";
    set_type_refuses_a_variable_that_is_hashed_in_place:
        "void f(unsigned count) { count ^= count << 13; }⟦relies on the width⟧";
    set_type_refuses_a_quotient_of_a_wrapped_difference:
        "unsigned f(unsigned count, unsigned start) { return (count - start) / 1000; }⟦width at which it wraps⟧";
    set_type_refuses_a_wrapped_difference_in_a_variable:
        "double f(unsigned count) { count -= 2; return count; }⟦width at which it wraps⟧";
    set_type_divides_a_difference_that_is_not_negative:
        "unsigned f(«unsigned→long» count, unsigned size) { if (count < size) return 0; return (count - size) / 2 + (count + size - 1) / size; }";
    set_type_refuses_a_difference_whose_test_is_stale:
        "unsigned f(unsigned count, unsigned size) { if (count < size) return 0; size *= 2; return (count - size) / 2; }⟦width at which it wraps⟧";
    set_type_keeps_a_cast_of_a_wrapped_difference:
        "unsigned f(«unsigned→long» count, unsigned start) { return (unsigned)(count - start) / 1000; }";
    set_type_keeps_a_sentinel_that_is_incremented:
        "void f(float *p, «unsigned→long» count) { p[++count] = 0; }\nvoid g(float *p) { f(p, -1); f(p, «~0u→static_cast<int>(~0u)»); }";
    set_type_keeps_a_comparison_of_a_converted_argument_unsigned:
        "bool f(«unsigned→long» count) { return «count→static_cast<unsigned long>(count)» < 10; }\nbool g(int x) { return f(x); }";
    set_type_keeps_the_conversion_of_an_unsigned_argument:
        "bool f(«int→long» count) { return count < 0; }\nbool g(unsigned left) { return f(«left→static_cast<int>(left)»); }";
    set_type_refuses_a_random_number_generator:
        "unsigned f(unsigned count) { count = count * 69069u + 1; return count >> 16; }⟦relies on the width⟧";
    set_type_refuses_bits_that_are_shifted_out:
        "unsigned f(unsigned count) { count <<= 28; return count >> 28; }⟦relies on the width⟧";
    set_type_refuses_a_test_for_overflow:
        "bool f(unsigned count, unsigned step) { return count + step < count; }⟦tested for an overflow⟧";
    set_type_refuses_a_byte_that_wraps:
        "int f(unsigned char count) { count -= 2; return count / 2; }⟦width at which it wraps⟧";
    set_type_refuses_a_shift_until_no_bit_is_left:
        "int f(unsigned count) { int steps = 0; for (; count; count <<= 1) ++steps; return steps; }⟦relies on the width⟧";
    set_type_shifts_up_to_a_bound:
        "void f(«unsigned→long» count, unsigned size) { while (count < size) count <<= 1; }";
    set_type_casts_a_macro_for_a_sentinel:
        "#include <climits>\nvoid f(«unsigned→long» count) {}\nvoid g() { f(«UINT_MAX→static_cast<int>(UINT_MAX)»); }";
    set_type_prints_the_old_bits_in_hexadecimal:
        "#include <iostream>\nvoid f(«int→long» count) { std::cout << std::hex << «count→static_cast<int>(count)»; }";
    set_type_keeps_a_small_multiplier:
        "unsigned f(«unsigned→long» count) { return «count→static_cast<unsigned int>(count)» * 69069u + 1; }";
    set_type_reaches_a_default_argument:
        "long f(«unsigned→long» count = «~0u→static_cast<int>(~0u)») { return (int)(count + 1); }";
    set_type_prints_a_negative_value_as_unsigned:
        "#include <cstdio>\nvoid f(«int→long» count) { printf(\"%u\", «count→static_cast<int>(count)»); }\nvoid g() { f(-1); }";
    set_type_refuses_a_sentinel_in_a_wide_comparison:
        "bool f(size_t n, unsigned count) { return n <= count; }⟦width at which it wraps⟧\nbool g() { return f(1, ~0u); }";
    set_type_prints_a_character:
        "#include <iostream>\nvoid f(«char→long» count) { std::cout << «count→static_cast<char>(count)»; }";
    set_type_divides_in_a_countdown:
        "void f(float *p, «unsigned→long» count) { for (; count > 0; --count) p[0] += (count - 1) / 2; }";
    set_type_refuses_an_operand_of_sizeof:
        "int f(int count) { return sizeof(count); }⟦`sizeof`⟧";
    set_type_refuses_a_negative_dividend_of_an_unsigned_divisor:
        "unsigned f(int count, unsigned size) { return count % size; }⟦may be negative⟧\nvoid g() { f(-5, 10); }";
    set_type_switches_on_a_sentinel_at_the_old_width:
        "int f(«unsigned→long» count) { switch («count→static_cast<unsigned int>(count)») { case ~0u: return 1; } return 0; }";
    set_type_refuses_a_wrapped_element:
        "float f(float *p, unsigned count, unsigned w) { unsigned steps[] = {-w, w}; return p[count + steps[0]]; }⟦width at which it wraps⟧";
    set_type_keeps_a_countdown_unsigned:
        "void f(«unsigned→long» count, unsigned size) { while («count→static_cast<unsigned long>(count)» < size) --count; }";
    set_type_keeps_a_sign_bit:
        "bool f(«int→long» count) { count |= 1 << 31; return count < 0; }";
    set_type_keeps_the_type_of_an_exception:
        "void f(«int→long» count) { throw «count→static_cast<int>(count)»; }";
    set_type_keeps_the_overload_of_a_library:
        "__device__ float f(«int→long» count) { return pow(2.f, «count→static_cast<int>(count)»); }";
    set_type_reaches_a_retained_reference:
        "struct View { const «int→long» &n; View(const «int→long» &v) : n(v) {} };\nvoid show(const int &) {}\nvoid f(«int→long» count) { View view(count); show(count); }";
    set_type_reaches_a_decltype:
        "void f(«int→long» count) { «decltype(count)→long» copy = 0; }";
}

test_rule! { r#"pattern = ["$_ * $_", "$_ *= $_"]
where = "expression.may_overflow and expression.is_index"
edit = [{ op = "widen", to = "long" }]"# =>
    widen_reaches_the_parameter_of_an_operator:
        "struct Row { float *p; float operator[](«int→long» i) { return p[i]; } };\nfloat f(Row row, int a, int b) { return row[«a→static_cast<long>(a)» * b]; }";
    widen_leaves_a_multiplicative_hash:
        "int f(int *p, unsigned key, unsigned factor, int shift) { return p[(key * factor) >> shift]; }";
    widen_reaches_an_output_parameter:
        "void g(int a, «int→long» &i) { i = «a→static_cast<long>(a)» * a; }\nfloat f(float *p, int a) { «int→long» i; g(a, i); return p[i]; }";
    widen_refuses_an_element_that_becomes_an_index:
        "float f(float *p, int a) { int offsets[] = {a * a}; return p[offsets[0]]; }⟦would truncate it⟧";
    widen_refuses_a_product_behind_an_output_pointer:
        "void g(int a, int *i) { *i = a * a; }⟦would truncate it⟧\nfloat f(float *p, int a) { int i; g(a, &i); return p[i]; }";
    widen_refuses_a_product_in_a_vector:
        "float f(float *p, int a) { int2 i = make_int2(a * a, 1); return p[i.x]; }⟦would truncate it⟧";
    widen_refuses_a_product_in_a_container:
        "#include <vector>\nfloat f(float *p, int a, std::vector<int> &all) { all[0] = a * a; return p[all[1]]; }⟦would truncate it⟧";
    widen_reaches_the_count_of_an_algorithm:
        "#include <algorithm>\nvoid f(float *p, int a) { std::fill_n(p, «a→static_cast<long>(a)» * a, 0.f); }";
    widen_reaches_a_dividend:
        "__global__ void k(float *p, int a, unsigned n) { p[«a→static_cast<long>(a)» * a % 1000] = p[«blockIdx.x→static_cast<long>(blockIdx.x)» * blockDim.x % n]; }";
    widen_reaches_a_wrapped_factor:
        "float f(float *p, «unsigned→unsigned long» row, int w) { «unsigned→unsigned long» y = row - 1; return p[y * w + w]; }";
    widen_changes_the_target_of_a_multiplication:
        "float f(float *p, int a, int b) { «int→long» i = 1; i *= a; i *= b; return p[i]; }";
}

test_rule! { r#"on = "param"
name = "*count"
edit = [{ op = "set-type", to = "size_t" }]"# =>
    size_t_keeps_a_compound_division_signed:
        "int f(int x, «int→size_t» count) { x %= «count→static_cast<ptrdiff_t>(count)»; return x; }";
    size_t_keeps_a_negative_difference_signed:
        "#include <string>\nvoid f(«int→size_t» count) { std::to_string(«count - 5→static_cast<ptrdiff_t>(count - 5)»); }";
    size_t_keeps_a_negative_label:
        "int f(«int→size_t» count) { switch («count→static_cast<ptrdiff_t>(count)») { case -1: return 1; } return 0; }";
    size_t_converts_a_negative_value_in_braces:
        "struct Range { Range(«int→size_t» count) {} };\nvoid f(int n) { Range{«-1→static_cast<size_t>(-1)»}; Range{«n - 1→static_cast<size_t>(n - 1)»}; Range{2}; }";
    size_t_keeps_a_wide_division_signed:
        "long f(long total, «int→size_t» count) { return total / «count→static_cast<ptrdiff_t>(count)»; }";
}

test_rule! { r#"on = "param"
name = "*offset"
edit = [{ op = "set-type", to = "unsigned" }]"# =>
    unsigned_keeps_a_negative_offset:
        "float f(float *p, «int→unsigned» offset) { return p[«offset→static_cast<int>(offset)» - 3] + p[offset]; }";
}

test_rule! { r#"on = "reference"
name = "Job::length"
edit = [{ op = "set-type", to = "long" }]"# =>
    layout_accepts_sizes_from_sizeof:
        "#include <cstring>\nstruct Job { «int→long» length; float x; };\n__constant__ Job jobs[2];\nvoid f(Job *d, int n) { size_t bytes = n * sizeof(Job); Job *h = (Job *)malloc(bytes); cudaMalloc((void **)&d, bytes); cudaMalloc(&d, bytes); memset(h, 0, sizeof *h); cudaMemcpy(d, h, bytes, cudaMemcpyDefault); cudaMemcpyToSymbol(jobs, h, sizeof jobs); memcpy(&h->x, &n, sizeof(float)); h->length = 1; free(h); cudaFree(d); }";
    layout_accepts_a_generic_allocation:
        "struct Job { «int→long» length; };\ntemplate <class T> T *allocate(int n) { T *p; cudaMalloc((void **)&p, n * sizeof(T)); return p; }\nint f() { return allocate<Job>(2)->length; }";
    layout_refuses_a_fill_of_summed_sizes:
        "#include <cstring>\nstruct Job { int length; float x; };\nvoid f(Job j) { memset(&j, 0, sizeof(int) + sizeof(float)); j.length = 1; }⟦layout⟧";
    layout_refuses_an_allocation_of_a_constant_size:
        "struct Job { int length; };\nint f(int n) { Job *j = (Job *)malloc(4 * n); return j->length; }⟦layout⟧";
    layout_refuses_a_device_allocation_of_a_constant_size:
        "struct Job { int length; };\nvoid f(Job *j) { cudaMalloc(&j, 64); j->length = 1; }⟦layout⟧";
    layout_refuses_a_comparison_of_bytes:
        "#include <cstring>\nstruct Job { int length, x; };\nint f(Job a, Job b) { return memcmp(&a, &b, sizeof a) + a.length; }⟦layout⟧";
    layout_refuses_a_fill_across_fields:
        "#include <cstring>\nstruct Job { int first, length; };\nint f(Job a) { memset(&a.first, 0, 2 * sizeof(int)); return a.length; }⟦layout⟧";
    layout_refuses_a_fill_of_a_derived_class:
        "#include <cstring>\nstruct Job { int length; };\nstruct Task : Job {};\nint f(Task a) { memset(&a, 0, 4); return a.length; }⟦layout⟧";
    layout_refuses_an_opaque_pointer:
        "struct Job { int length; };\nvoid save(void *);\nint f(Job a) { save(&a); return a.length; }⟦layout⟧";
    layout_refuses_a_fill_that_is_not_zero:
        "#include <cstring>\nstruct Job { int length; };\nint f(Job a) { memset(&a, 0x7f, sizeof a); return a.length; }⟦layout⟧";
    layout_refuses_a_constant_pitch:
        "struct Job { int length; };\nint f(Job *a, Job *b) { cudaMemcpy2D(a, 64, b, 64, sizeof(Job), 4, cudaMemcpyDefault); return a->length; }⟦layout⟧";
    layout_refuses_fields_that_are_indexed:
        "struct Job { int first, length; };\nint f(Job a) { int *all = &a.first; return all[1] + a.length; }⟦layout⟧";
    layout_refuses_a_structured_binding:
        "struct Job { int length; };\nint f(Job a) { auto [n] = a; return n + a.length; }⟦structured binding⟧";
    layout_refuses_padding:
        "struct Job { int length; char pad[60]; };⟦padding⟧\nint f(Job a) { return a.length; }";
    layout_refuses_shared_memory_of_a_constant_size:
        "struct Job { int length; };\n__global__ void k() { extern __shared__ Job jobs[]; jobs[0].length = 1; }⟦without `sizeof`⟧\nvoid f() { k<<<1, 32, 128>>>(); }";
}

test_rule! { r#"on = "param"
name = "*step"
edit = [{ op = "set-type", to = "double" }]"# =>
    double_is_the_type_of_each_argument_of_a_math_function:
        "__device__ float f(«float→double» step, float x) { return atan2(sqrt(step), «x→static_cast<double>(x)») + atan2f(step, x); }";
    double_is_the_type_of_both_arguments_of_nextafter:
        "__device__ float f(«float→double» step) { return nextafter(step, «2.f→static_cast<double>(2.f)»); }";
    double_is_cast_in_braces:
        "float3 f(«float→double» step) { return {«step→static_cast<float>(step)», 0, 0}; }";
    double_is_the_type_of_a_maximum:
        "#include <algorithm>\nfloat f(«float→double» step) { return std::max(step, «0.f→static_cast<double>(0.f)»); }";
}

test_rule! { r#"on = "param"
name = "*count"
edit = [{ op = "set-type", to = "int" }]"# =>
    int_keeps_a_wide_sum:
        "long f(«long→int» count, int other) { return «count→static_cast<long>(count)» + other; }";
}

test_rule! { r#"pattern = "(H)$x"
types = { x = "float" }
fix = "convert($x)""# =>
    a_cast_to_a_class_binds_its_operand:
        "struct H { H(float); };\nH convert(float);\nH f(float x) { return «(H)x→convert(x)»; }";
}

test_rule! { r#"pattern = "(float)$x"
fix = "convert($x)""# =>
    a_cast_from_a_class_binds_its_operand:
        "struct H { operator float() const; };\nfloat convert(H);\nfloat f(H x) { return «(float)x→convert(x)»; }";
}

test_rule! { r#"pattern = "take($n * 4)"
fix = "take_words($n)""# =>
    fix_inlines_a_literal_of_one_macro:
        "void take(int), take_words(int);\n#define BYTES (8 * 4)\nvoid f() { «take(BYTES)→take_words(8)»; }";
    fix_refuses_to_write_the_value_of_a_nested_macro:
        "void take(int), take_words(int);\n#define ROWS 8\n#define BYTES (ROWS * 4)\nvoid f() { take(BYTES); }⟦for a macro that it uses⟧";
}

test_rule! { r#"pattern = "WIDTH"
fix = "width""# =>
    fix_refuses_to_bind_a_host_constant_on_the_device:
        "#define WIDTH 32\nconstexpr int width = 32;\n__device__ int g(const int &);\n__global__ void k() { g(WIDTH); }⟦host variable⟧";
}

test_rule! { r#"pattern = "sinf($x)"
fix = "__sinf($x)""# =>
    fix_refuses_an_intrinsic_in_a_template_that_the_host_calls:
        "template <class T> __host__ __device__ T g(T x) { return sinf(x); }⟦from the host code⟧\nfloat f() { return g(1.f); }";
    fix_calls_an_intrinsic_in_a_template_that_only_the_device_calls:
        "template <class T> __host__ __device__ T g(T x) { return «sinf→__sinf»(x); }\n__global__ void k() { g(1.f); }";
}

test_rule! { r#"pattern = "by_value($x)"
fix = "by_reference($x)""# =>
    fix_refuses_to_bind_a_member_without_a_definition:
        "int by_value(int), by_reference(const int &);\nstruct S { static const int n = 4; };\nint x = by_value(S::n);⟦has no definition⟧";
    fix_binds_a_constexpr_member:
        "int by_value(int), by_reference(const int &);\nstruct S { static constexpr int n = 4; };\nint x = «by_value→by_reference»(S::n);";
}

test_rule! { r#"pattern = "for (int $i = 0; $i < $n; ++$i) $p[$i] = 0;"
fix = "clear($p, $n);""# =>
    fix_refuses_to_leave_a_loop_pragma_of_gcc:
        "void clear(int *, int);\nvoid f(int *p) {\n#pragma GCC ivdep\nfor (int i = 0; i < 4; ++i) p[i] = 0; }⟦keep its form⟧";
}

test_rule! { r#"pattern = "if ($c) $x = $a; else $x = $b;"
fix = "$x = $c ? $a : $b;""# =>
    fix_assigns_an_element_that_both_branches_assign:
        "void f(int *p, int c) { «if (c) p[1] = 2; else { p[1] = 3; }→p[1] = c ? 2 : 3;» }";
}

test_rule! { r#"pattern = "to_float($x)"
fix = "static_cast<float>($x)""# =>
    fix_refuses_a_cast_that_skips_a_conversion:
        "float to_float(int);\nfloat f(unsigned u) { return to_float(u); }⟦instead of `int`⟧";
    fix_casts_an_operand_that_was_widened:
        "float to_float(int);\nfloat f(short s) { return «to_float→static_cast<float>»(s); }";
}

test_rule! { r#"pattern = "get_size($b)"
fix = "$b.size()""# =>
    fix_refuses_to_select_a_member_of_a_derived_class:
        "struct B { int size() const; };\nstruct D : B { int size() const; };\nint get_size(const B &);\nint f(D d) { return get_size(d); }⟦instead of⟧";
    fix_selects_a_member_of_the_same_class:
        "struct B { int size() const; };\nint get_size(const B &);\nint f(B b) { return «get_size(b)→b.size()»; }";
}

test_rule! { r#"pattern = "PROFILE($n);"
fix = "flush(); Range range($n);""# =>
    fix_of_a_macro_in_a_block_gets_no_wrapper:
        "void flush(), mark(int);\nstruct Range { Range(int); };\n#define PROFILE(n) mark(n)\nvoid f() { «PROFILE→flush(); Range range»(1); }";
}

test_rule! { r#"pattern = "if (timed()) $body"
fix = "TIMED({ $body; });""# =>
    fix_refuses_a_macro_whose_loop_takes_a_break:
        "bool timed();\n#define TIMED(s) do s while (0)\nvoid f() { for (;;) { if (timed()) break; } }⟦another target⟧";
}

test_rule! { r#"pattern = "STOP($c);"
fix = "flush(); STOP_IF($c);""# =>
    fix_of_a_macro_keeps_the_break_of_another:
        "void flush(), stop(int);\n#define STOP(c) stop(c)\n#define STOP_IF(c) if (c) break\nvoid f() { for (;;) «STOP(1)→if (1) { flush(); STOP_IF(1); } else (void)0»; }";
}

test_rule! { r#"pattern = "$x * $c"
types = { c = "double" }
edit = [{ op = "replace", part = "$c", with = "{{ c.text }}f" }]"# =>
    a_part_from_a_macro_argument_changes_at_the_use:
        "#define SCALE(a, b) a * b\nfloat f(float x) { return SCALE(x, «0.1→0.1f»); }";
}

test_rule! { r#"on = "param"
name = "*width"
edit = [{ op = "set-type", to = "int" }]"# =>
    a_new_type_must_not_select_a_host_template_in_a_kernel:
        "#include <cmath>\n__global__ void k(float *p, float width) { *p = sqrt(width); }⟦host function⟧";
}
