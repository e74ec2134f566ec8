#!/usr/bin/env bash
# Builds the release archives, each with the agents for both architectures, and the krew manifest that names them.
#
# Usage: release/build.sh [TARGET...]    By default all four; those for macOS need a Mac, or its SDK in SDKROOT.
# It needs rustup and Python. RELEASE_URL is where the archives will be served. All goes to target/archives.
set -euo pipefail
cd "$(dirname "$0")/.."

targets=("$@")
[ $# -gt 0 ] || targets=({x86_64,aarch64}-unknown-linux-gnu {x86_64,aarch64}-apple-darwin)
for target in "${targets[@]}"; do
  case $target in
  x86_64-unknown-linux-gnu | aarch64-unknown-linux-gnu) ;;
  x86_64-apple-darwin | aarch64-apple-darwin)
    [ "$(uname)" = Darwin ] || [ -n "${SDKROOT:-}" ] || {
      echo "$target needs a Mac, or Apple's SDK in SDKROOT. Name the Linux targets to build only those." >&2
      exit 2
    } ;;
  *) echo "there is no release for $target" >&2 && exit 2 ;;
  esac
done

rustup target add {x86_64,aarch64}-unknown-linux-musl "${targets[@]}"
# zig compiles the C of our dependencies for another machine, and links against an old glibc.
[ -x target/tools/zig/bin/cargo-zigbuild ] || {
  python3 -m venv target/tools/zig && target/tools/zig/bin/pip install -q ziglang cargo-zigbuild
}
export PATH=$PWD/target/tools/zig/bin:$PATH KINFORMER_AGENTS=all CARGO_PROFILE_DIST_STRIP=true

version=$(cargo pkgid --package kinformer | sed 's/.*[#@]//')
out=target/archives
rm -rf $out
mkdir -p $out
sed "s/VERSION/$version/" release/krew.yaml >$out/kinformer.yaml

for target in "${targets[@]}"; do
  case $target in
  *-linux-*) os=linux build=(zigbuild --target "$target.2.28") ;;
  *) os=darwin build=(zigbuild --target "$target") ;;
  esac
  [ "$os" != darwin ] || [ "$(uname)" != Darwin ] || build=(build --target "$target")
  cargo "${build[@]}" --locked --profile dist --bin kinformer-tui

  archive=kinformer-$version-$target.tar.gz
  tar -czf "$out/$archive" LICENSE README.md -C "target/$target/dist" kinformer-tui
  sum=$(cd $out && shasum -a 256 "$archive" | tee -a SHA256SUMS | cut -d' ' -f1)
  case $target in x86_64-*) arch=amd64 ;; *) arch=arm64 ;; esac
  cat >>$out/kinformer.yaml <<END
    - selector: {matchLabels: {os: $os, arch: $arch}}
      uri: ${RELEASE_URL:-file://$PWD/$out}/$archive
      sha256: $sum
      bin: kinformer-tui
END
done
ls $out
