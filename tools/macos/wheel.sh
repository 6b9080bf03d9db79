#!/usr/bin/env bash
# Cross-builds and checks a wheel for Intel Macs, and puts it into a folder: the PyTorch backend for one Python
# version. With a folder of distributions/ and a Python that can build it, it is that plugin, which serves all.
set -euo pipefail
conda=$1 python=$2 version=$3 folder=$4 plugin=${5:-} plugin_python=${6:-}
sdk=$PWD/.tools/macos
tools/macos/sdk.sh "$conda" "$python" "$version"

unchecked=$(mktemp -d)
trap 'rm -r "$unchecked"' EXIT
build=(-m pip wheel -q --no-build-isolation --no-deps --wheel-dir "$unchecked" --config-settings install.strip=false
  --config-settings "cmake.define.CMAKE_TOOLCHAIN_FILE=$PWD/cmake/macos-cross.cmake")
if [[ $plugin ]]; then
  "$plugin_python" "${build[@]}" --config-settings "build-dir=$PWD/build/macos-$plugin" "distributions/$plugin"
  tags=(--python-tag py3 --abi-tag none)
else
  # The build only reads this torch's headers, schemas and version.
  PYTHONPATH=$sdk/torch$version "$python" "${build[@]}" --config-settings "build-dir=build/macos$version" \
    --config-settings "cmake.define.MAC_PYTHON_HEADERS=$sdk/python$version/include/python$version" .
  tags=(--python-tag "cp${version/./}" --abi-tag "cp${version/./}")
fi
"$python" -m wheel tags --remove "${tags[@]}" --platform-tag macosx_10_13_x86_64 "$unchecked"/*.whl
"$python" tools/macos/imports.py check "$sdk/torch$version" "$sdk/python$version/lib/libpython$version.dylib" "$unchecked"/*.whl
mkdir -p "$folder"
mv "$unchecked"/*.whl "$folder"
