#!/usr/bin/env bash
# Builds the last release from git, for the tests and the benchmark to run beside today's code.
#
#   release.sh TARGET_FOLDER dev      leaves TARGET_FOLDER/tools/release/dev/kinformer-tui
#   release.sh TARGET_FOLDER release  leaves an optimised one, and the release's benchmark as `compare` beside it
set -euo pipefail
RELEASE=18d3a4d6d9ffa6735315b9a4dc9c826f9e47062c

target=$(realpath -m "$1")
profile=$2
home=$target/tools/release
cd "$(dirname "$0")/../.."

if [ "$(cat "$home/commit" 2>/dev/null)" != $RELEASE ]; then
  git cat-file -e "$RELEASE^{commit}"
  rm -rf "$home"
  mkdir -p "$home/source"
  git archive $RELEASE | tar -x -C "$home/source"
  # Both builds share their dependencies, so the release's program needs a name that does not replace today's.
  sed -i 's/"kinformer-tui"/"kinformer-released"/' "$home/source/Cargo.toml"
  sed -i 's/CARGO_BIN_EXE_kinformer-tui/CARGO_BIN_EXE_kinformer-released/' "$home/source/tests/support/mod.rs"
  # And its library needs a version of its own, or cargo takes the one crate's build for the other's.
  sed -i '/^name = "kinformer"$/{n;s/"$/+released"/}' "$home"/source/Cargo.{toml,lock}
  # They share them only under the same profiles, so the release gets today's for the tests.
  sed -i '/^\[profile.dev/,/^$/d' "$home/source/Cargo.toml"
  sed -n '/^\[profile.dev/,/^$/p' Cargo.toml >>"$home/source/Cargo.toml"
  echo $RELEASE >"$home/commit"
fi
[ ! -x "$home/$profile/kinformer-tui" ] || exit 0

# Builds the target of kind $1 and name $2, and keeps its program as $3.
build() {
  cargo build --locked --manifest-path "$home/source/Cargo.toml" --target-dir "$target" --profile "$profile" \
    --message-format json-render-diagnostics "--$1" "$2" |
    sed -n "s/.*\"executable\":\"\([^\"]*\/$2[^\"]*\)\".*/\1/p" | xargs -I{} cp {} "$home/$profile/$3"
}
mkdir -p "$home/$profile"
[ "$profile" = dev ] || build bench compare compare
build bin kinformer-released kinformer-tui
