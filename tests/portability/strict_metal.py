"""Holds kernels to Metal's rules without Apple's compiler.

clang reads them as C++ for OpenCL, which has the same four address spaces, with the stand-in of tests/metal
for Apple's library. Where the two languages differ, the prelude is rewritten so that Metal's rule applies.
"""

import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from metal_forms import NEWEST, OLDEST
from sources import expanded

BUFFER_SLOTS = 31
THREADGROUP_BYTES = 32 << 10
# Their tiles fit the device that dumped them. The stand-in holds Metal's own choices to the limit.
FITTED_BY_THE_HOST = re.compile(
    r"^#define KERNEL_NAME rekindle_(contraction|attention(_\w+_gradients)?)$", re.M
)
CLANG = [
    *("clang", "-cc1", "-x", "clcpp", "-cl-std=clc++2021", "-triple", "spir64", "-ferror-limit", "0"),
    "-cl-ext=-__opencl_c_program_scope_global_variables,-__opencl_c_device_enqueue",
    *("-Wno-everything", "-Werror=double-promotion", "-fno-caret-diagnostics"),
    *("-I", Path(__file__).parents[1] / "metal"),
]
# OpenCL takes these for generic pointers: a declaration, or a cast.
BARE_POINTER = re.compile(r"(?:[(,;{]|^)[ \t]*(?:const )?[A-Za-z_]\w*\*(?:(?: const)? \w+ *[,)=;]|\))", re.M)
# OpenCL constructs nothing in local memory, so it would not miss a constructor for it.
THREAD_ONLY_CONSTRUCTOR = re.compile(r"^ *\w+\(\)(?: thread)? *(?:= default|[:{])", re.M)
# Of our own making: see ChoiceWithinOneSpace below, in a `?:` that holds another.
FALSE_ALARM = re.compile(r"(?!.*__(local|global|constant)).*expression is ambiguous.*ChoiceWithinOneSpace")
CAST_THE_OPERAND = '__attribute__((unavailable("a ?: mixes address spaces; cast the operand to its type")))'
THREAD_ONLY = '__attribute__((unavailable("the class lacks this member outside thread memory")))'


def members_for_metals_rules(name):
    """To add to a class. They are templates, so the class's own members win over them."""
    # Metal copies out of constant memory, and OpenCL does not.
    yield f"template <int = 0> {name}(const constant {name}&);"
    yield f"template <int = 0> void operator=(const constant {name}&);"
    # To OpenCL a temporary is in no address space, so `?:` needs a common type for it and a variable.
    yield f"enum class ChoiceWithinOneSpace {{}}; {name}(ChoiceWithinOneSpace);"
    yield "operator ChoiceWithinOneSpace() const;"
    # A member that names no address space serves thread objects alone in Metal, and nearly all in OpenCL.
    for space in ("threadgroup", "device", "constant"):
        yield f"{CAST_THE_OPERAND} operator ChoiceWithinOneSpace() const {space};"
        for result in ("bool", "int", "uint", "float"):
            yield f"template <int = 0> {THREAD_ONLY} explicit operator {result}() const {space};"


def under_metals_rules(prelude):
    qualifiers = "#define FOR_thread\n" + "".join(
        f"#define FOR_{space} {space}\n" for space in ("threadgroup", "device", "constant")
    )
    return qualifiers + re.sub(
        r"^struct (?:alignas\(\d+\) )?(\w+) {",
        lambda match: match[0] + " ".join(members_for_metals_rules(match[1])),
        re.sub(r"(\(\)(?: const)?) space\b", r"\1 FOR_##space", prelude),
        flags=re.M,
    )


def size_and_alignment(type_text, structs):
    """Of a type in LLVM's notation."""
    if array := re.fullmatch(r"\[(\d+) x (.*)\]", type_text):
        size, alignment = size_and_alignment(array[2], structs)
        return int(array[1]) * size, alignment
    if vector := re.fullmatch(r"<(\d+) x (.*)>", type_text):
        size = (int(vector[1]) + int(vector[1]) % 2) * size_and_alignment(vector[2], structs)[0]
        return size, size
    if type_text in structs:
        end, widest = 0, 1
        for member in structs[type_text].split(", "):
            size, alignment = size_and_alignment(member, structs)
            end, widest = end + -end % alignment + size, max(widest, alignment)
        return end + -end % widest, widest
    size = {"i8": 1, "i16": 2, "half": 2, "i32": 4, "float": 4, "i64": 8}[type_text]
    return size, size


def threadgroup_bytes(module):
    structs = dict(re.findall(r"^(%\S+) = type <?{ (.*) }>?$", module, re.M))
    end = 0
    for type_text, alignment in re.findall(
        r"^@.* addrspace\(3\) global (.*) undef, align (\d+)", module, re.M
    ):
        end += -end % int(alignment) + size_and_alignment(type_text, structs)[0]
    return end


def text_errors(text, prelude):
    buffers = re.search(r"^#define BUFFERS.*", text, re.M)[0].count("BUFFER(")
    if buffers + 2 > BUFFER_SLOTS:
        yield f"the kernel needs more than {BUFFER_SLOTS} buffer slots"
    if pointer := BARE_POINTER.search(text):
        yield f"a pointer needs GLOBAL, LOCAL or THREAD: {pointer[0]}"
    if constructor := THREAD_ONLY_CONSTRUCTOR.search(prelude):
        yield f"threadgroup memory has no constructor beside {constructor[0].strip()}"


def clang(options, files):
    """The errors in each file. The files share one clang, which is slow to start."""
    done = subprocess.run([*CLANG, *options, *files], cwd=files[0].parent, capture_output=True, text=True)
    found = [line for line in done.stderr.splitlines() if "error: " in line]
    assert done.returncode == 0 or found, done.stderr
    errors = [[] for _ in files]
    for line in found:
        place = re.match(r"(.*):(\d+):\d+: (error: .*)", line)
        assert place, done.stderr
        file, message = Path(place[1]), place[3]
        if not FALSE_ALARM.match(message):
            code = file.read_text().splitlines()[int(place[2]) - 1].strip()
            # An error in a header does not tell which file led to it.
            for index in [files.index(file)] if file in files else range(len(files)):
                errors[index].append(f"{message}\n    {code}")
    return errors


def errors_with_memory(options, files):
    """Only a file without errors, false alarms too, gives the module that shows its threadgroup memory."""
    errors = clang([*options, "-emit-llvm", "-disable-llvm-passes"], files)
    for file, found in zip(files, errors, strict=True):
        module = file.with_suffix(".ll")
        if found:
            yield found
        elif not module.exists():  # after one bad file, clang writes none for the rest
            yield from errors_with_memory(options, [file]) if len(files) > 1 else [["clang wrote no module"]]
        else:
            used = 0 if FITTED_BY_THE_HOST.search(file.read_text()) else threadgroup_bytes(module.read_text())
            yield [f"it takes {used} bytes of threadgroup memory"] if used > THREADGROUP_BYTES else []


def errors_in_form(form, texts, prelude):
    with TemporaryDirectory() as folder:
        header, precompiled = Path(folder, "prelude.h"), Path(folder, "prelude.pch")
        header.write_text(f"#define __METAL_VERSION__ {form.version}\n{form.source('', prelude)}")
        options = ["-fallow-pch-with-compiler-errors"]
        (in_prelude,) = clang([*options, "-emit-pch", "-o", precompiled], [header])
        options += ["-include-pch", precompiled]
        files = [Path(folder, f"{index}.metal") for index in range(len(texts))]
        for file, text in zip(files, texts, strict=True):
            # A user's kernel renames its lines, and an error must tell which file it is in.
            file.write_text(re.sub(r"^#line .*", "", text, flags=re.M))
        errors = (
            errors_with_memory(options, files)
            if form.native_int64
            else clang([*options, "-fsyntax-only"], files)
        )
        return [in_prelude + found for found in errors]


def metal_errors(texts, prelude=None):
    """A report for each kernel, empty if it passes."""
    prelude = prelude or expanded("driver/metal/prelude.kernel")
    reports = {text: "".join(f"Metal: {error}\n" for error in text_errors(text, prelude)) for text in texts}
    # The third form measures the memory of the paths that the first one takes.
    with_two_paths = [text for text in reports if "SUBGROUP_WIDTH" in text]
    for form, given in [
        (OLDEST, reports),
        (NEWEST, reports),
        (NEWEST._replace(subgroup_width=0), with_two_paths),
    ]:
        if taken := [text for text in given if form.takes(text)]:
            for text, errors in zip(
                taken, errors_in_form(form, taken, under_metals_rules(prelude)), strict=True
            ):
                reports[text] += "".join(f"Metal {form.version / 100}: {error}\n" for error in errors)
    return [reports[text] for text in texts]
