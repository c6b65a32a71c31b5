#!/usr/bin/env bash
# Builds manylinux wheels into dist/, for the given versions of Python. `./dev wheel` calls it.
#
# Debian's libraries need its own glibc. So the compiler and most libraries are conda-forge's, which
# are built for old systems, and LLVM and libstdc++ are linked in.
set -euo pipefail
cd "$(dirname "$0")/.."

GLIBC=2.28
TOOLS=(gxx_linux-64=13 "sysroot_linux-64=$GLIBC" cmake ninja pkg-config patchelf llvmdev=19.1 isl=0.26
  gmp fmt=9.1 minizip=1.2 cli11=2.4 nlohmann_json=3.11 zlib zstd)
# Later ones ask more of the system's libstdc++ than manylinux allows. It needs an older zlib than
# LLVM does, and so a folder of its own.
PROTOBUF=libprotobuf=3.19.4
# oneDNN 3.2 as Intel publishes it, since conda-forge's needs the newest libstdc++.
ONEDNN=(onednn-cpu-gomp==2023.2.0 onednn-devel-cpu-gomp==2023.2.0)

command -v micromamba >/dev/null || {
  echo "Wheels need micromamba on the path: https://mamba.readthedocs.io" >&2
  exit 1
}

# Makes a folder of conda-forge's packages, once for each list of them.
make_environment() {
  local folder=$1
  shift
  [[ $(cat "$folder/installed.txt" 2>/dev/null) == "$*" ]] && return
  echo "Installing $* into $folder"
  rm -rf "$folder"
  micromamba create -y -p "$folder" --override-channels -c conda-forge "$@" >"$folder.log" ||
    { tail -30 "$folder.log"; exit 1; }
  echo "$*" >"$folder/installed.txt"
}

licences_of() {
  local record
  record=$(find "$work"/{tools,protobuf}/conda-meta -name "$1-[0-9]*.json" -print -quit)
  echo "$(sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' "$record")/info/licenses"
}

# The wheel holds these libraries, so their licences go with it.
gather_licences() {
  local python=$1 into=$work/bundled name
  rm -rf "$into"
  mkdir -p "$into"/{onednn,gcc,nanobind}
  for name in llvmdev isl gmp fmt minizip cli11 nlohmann_json zlib zstd libprotobuf; do
    cp -r "$(licences_of "$name")" "$into/$name"
  done
  cp "$work"/onednn/share/doc/onednn/{LICENSE,THIRD-PARTY-PROGRAMS} "$into/onednn"
  cp "$python/lib/$(basename "$python")"/site-packages/nanobind-*/licenses/* "$into/nanobind"
  # GCC's terms and GMP's are additions to the GPL, whose text neither package has.
  cp "$tools/share/licenses/gcc/RUNTIME.LIBRARY.EXCEPTION" \
    "$(licences_of binutils_linux-64)/COPYING3" "$into/gcc"
}

work=$PWD/build-wheel
tools=$work/tools
mkdir -p "$work"
make_environment "$tools" "${TOOLS[@]}"
make_environment "$work/protobuf" "$PROTOBUF"
# The wheel of 3.12 has the stable ABI, and so serves all later versions.
(($#)) || set -- 3.10 3.11 3.12
for version; do
  python=$work/python$version
  make_environment "$python" "python=$version" pip
  "$python/bin/pip" install -q --root-user-action=ignore auditwheel nanobind
  [[ -d $work/onednn ]] ||
    "$python/bin/pip" install -q --root-user-action=ignore --no-deps --prefix "$work/onednn" "${ONEDNN[@]}"
  gather_licences "$python"
  rm -rf "$work/plain"
  (
    export PATH=$tools/bin:$PATH PKG_CONFIG_LIBDIR=$tools/lib/pkgconfig
    export CC=x86_64-conda-linux-gnu-gcc CXX=x86_64-conda-linux-gnu-g++
    export CXXFLAGS="-isystem $tools/include -ffile-prefix-map=$PWD=."
    export LDFLAGS="-static-libstdc++ -L$tools/lib"
    export CMAKE_ARGS="-DONEDNN_ROOT=$work/onednn -DLLVM_DIR=$tools/lib/cmake/llvm"
    export CMAKE_PREFIX_PATH=$tools:$work/protobuf
    CMAKE_BUILD_PARALLEL_LEVEL=$(nproc) "$python/bin/pip" wheel -q --no-deps . -w "$work/plain" \
      -C build-dir="$work/build$version" -C wheel.license-files='LICENSE;build-wheel/bundled/**/*'
    export LD_LIBRARY_PATH=$tools/lib:$work/protobuf/lib:$work/onednn/lib
    "$python/bin/auditwheel" repair "$work"/plain/*.whl \
      --plat "manylinux_${GLIBC/./_}_x86_64" --only-plat -w dist
  )
done
du -h dist/*.whl
