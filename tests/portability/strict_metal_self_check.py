"""Shows that the Metal check finds each kind of fault, and passes the same code once it is mended."""

from sources import expanded
from strict_metal import metal_errors

HEADER = """
#define KERNEL_NAME sample
#define BUFFERS BUFFER(out)
typedef struct { i64 count; } Params;
"""
DRAW = "DEVICE float uniform() { return 1.0f; } DEVICE float draw() { return uniform(); }"
READ = "DEVICE int read(GLOBAL const i64* at) { return (int)*at; }"
SUM = "KERNEL { SHARED i64 sums[4]; sums[0] = p.count; sums[1] += sums[0]; }"
CHOICE = "DEVICE i64 either(bool first, LOCAL i64* a, i64 b) { return first ? %s : b; }"
NESTED_CHOICE = "DEVICE i64 any(int n, GLOBAL i64* a, i64 b) { return n ? %s : n > 1 ? b : (i64)0; }"
CAST = "DEVICE float first(GLOBAL float* at) { return *(%sfloat*)at; }"
TILES = "typedef struct { short tag; float4 rows[%s]; } Tile; KERNEL { SHARED Tile a; SHARED float b[4096]; }"
SHUFFLE = "#if SUBGROUP_WIDTH\nDEVICE uint swap(uint bits) { return %s(bits, 1); }\n#endif"

# What the report must say, a kernel, and the faulty and the right text for its gap.
FAULTY_KERNELS = [
    ("redefinition", "DEVICE int %s() { int vertex = 4; return vertex; }", "quad", "step"),
    ("poisoned", "#define %s 1", "HALF_MAX", "HALF_WAY"),
    ("mixes address spaces", CHOICE, "*a", "(i64)*a"),
    ("__global", NESTED_CHOICE, "*a", "(i64)*a"),
    ("mismatching address spaces", CAST, "LOCAL ", "GLOBAL "),
    ("a pointer needs", CAST, "", "GLOBAL "),
    ("a pointer needs", "void fill(%sfloat* values);", "", "THREAD "),
    ("32784 bytes", TILES, "1024", "1023"),
    ("no_long", "%s wide();", "long", "i64"),
    ("flaot scale();", '#line 1 "functions"\n%s scale();', "flaot", "float"),
    ("no_double", "%s wide();", "double", "float"),
    ("Metal 4.1", SHUFFLE, "simd_shuffle_xor", "subgroup_exchange"),
]

# What the report must say, a right kernel, and a change that spoils the prelude for it.
FAULTY_PRELUDES = [
    ("ambiguous", DRAW, "#include <metal_stdlib>\n", "#include <metal_stdlib>\nusing namespace metal;\n"),
    ("outside thread memory", READ, " MAKE(device, __VA_ARGS__)", ""),
    ("outside thread memory", READ, "IN_ALL_SPACES(INTEGER64_MEMBERS,", "INTEGER64_MEMBERS(thread,"),
    ("no viable overloaded '+='", SUM, " MAKE(threadgroup, __VA_ARGS__)", ""),
    ("no constructor", SUM, "Self() space = default;", "Self() = default;"),
]


def expect(words, kernel, prelude=None):
    (report,) = metal_errors([f"{HEADER}{kernel}\n"], prelude)
    assert words in report, f"{words!r} is not in the report on {kernel!r}: {report}"


def check_the_check():
    right = [kernel % mended for _, kernel, _, mended in FAULTY_KERNELS] + [DRAW, READ, SUM]
    for report in metal_errors([f"{HEADER}{kernel}\n" for kernel in right]):
        assert not report, report
    for words, kernel, faulty, _ in FAULTY_KERNELS:
        expect(words, kernel % faulty)
    for words, kernel, old, new in FAULTY_PRELUDES:
        expect(words, kernel, expanded("driver/metal/prelude.kernel").replace(old, new))
