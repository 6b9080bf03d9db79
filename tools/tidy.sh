#!/usr/bin/env bash
# tidy.sh BUILD TENSORFLOW_HEADERS ONNX_HEADERS: runs clang-tidy on all C++. That also compiles it with clang and libc++.
set -euo pipefail

# Clang cannot read GCC's precompiled header.
mkdir -p "$1/tidy"
sed -E 's/ -Winvalid-pch -include [^ ]+//' "$1/compile_commands.json" >"$1/tidy/compile_commands.json"
{
  # The adapter is checked in the batches that it is compiled in.
  # Clang 14 rejects templates of torch's that we never instantiate, so there it parses only those that we do.
  sed -nE "s,^ *\"file\": \"(.*/(_C\.dir/Unity|src/torch)/.*)\".*,--extra-arg=-fdelayed-template-parsing -p $1/tidy \1,p" \
    "$1/compile_commands.json"
  find src tests \( -name '*.cpp' -o -name '*.cc' \) ! -path 'src/torch/*' ! -path 'src/tensorflow/*' ! -path 'tests/fuzz/*' \
    ! -path 'src/onnx/*' -printf "-p $1/tidy %p\n"
  find examples src/onnx src/tensorflow tests/fuzz -name '*.cpp' \
    -printf "%p -- -Wall -Iinclude -Isrc -isystem /usr/include/stb -isystem $2 -isystem $3 -DREKINDLE_VERSION=__DATE__\n"
  # CMake leaves out a standard that is the default of GCC.
} | xargs -L 1 -P "$(nproc)" clang-tidy --quiet --extra-arg-before=-std=c++17 --extra-arg=-stdlib=libc++ \
  2> >(grep -v ' generated\.$' >&2)
