#!/usr/bin/env bash
# usage: tests/wheel.sh [SUITE]
# Installs the fitting wheel of dist/ in a new Debian that has only Python, and runs the README's
# example there. It needs root, debootstrap and a network.
set -euo pipefail
cd "$(dirname "$0")/.."

root=$PWD/build-wheel/root-${1:-bookworm}
[[ -x $root/usr/bin/python3 ]] ||
  debootstrap --variant=minbase --include=python3-venv "${1:-bookworm}" "$root" >/dev/null
version=$(chroot "$root" python3 -c 'import sys; print(*sys.version_info[:2], sep=".")')
rm -rf "$root/work"
mkdir "$root/work"
cp dist/*.whl "$root/work"
python3 -m pip download -q --no-deps --only-binary=:all: --python-version "$version" \
  --platform manylinux_2_28_x86_64 --platform manylinux2014_x86_64 -d "$root/work" numpy silero-vad
sed -n '/^```python/,/^```/{/^```/!p}' README.md >"$root/work/example.py"

chroot "$root" env -i PATH=/usr/bin:/bin HOME=/work sh -ec '
  cd /work
  python3 -m venv venv
  venv/bin/pip install -q --no-index --find-links . cinter
  venv/bin/pip install -q --no-index --find-links . --no-deps silero-vad
  venv/bin/python example.py >printed
  venv/bin/cinter --version
  test -s venv/lib/*/site-packages/cinter-*.dist-info/licenses/build-wheel/bundled/gmp/COPYING*'
# Silence is not speech.
awk '$NF >= 0.1 { exit 1 } END { if (NR != 31) exit 1 }' "$root/work/printed"
echo "The wheel runs the README's example on Python $version."
