#!/usr/bin/env bash
# Builds the last release from git, for the tests and the benchmark to run beside today's code.
#
#   release.sh TARGET_FOLDER dev      leaves TARGET_FOLDER/tools/release/dev/kinformer-tui
#   release.sh TARGET_FOLDER release  leaves an optimised one, and the release's benchmark as `compare` beside it
set -euo pipefail
RELEASE=18d3a4d6d9ffa6735315b9a4dc9c826f9e47062c

target=$(realpath -m "$1")
profile=$2
home=$target/tools/release/$profile
source=$home/source
cd "$(dirname "$0")/../.."

if [ "$(cat "$home/commit" 2>/dev/null)" != $RELEASE ]; then
  git cat-file -e "$RELEASE^{commit}"
  rm -rf "$home"
  mkdir -p "$source"
  git archive $RELEASE | tar -x -C "$source"
  if [ "$profile" = dev ]; then
    # Cargo shares a dependency's build only if its profile and features are the same, and one difference spreads to
    # nearly all. So the tests' release is built on today's manifest, which has to keep the crates that it uses.
    cp Cargo.toml Cargo.lock "$source"
    # The tests' own dependencies switch features on too, so they become ordinary ones.
    sed -i 's/^\[dev-dependencies\]$/[target."cfg(all())".dependencies]/' "$source/Cargo.toml"
  fi
  # In one target folder, the release's program needs a name that does not replace today's.
  sed -i 's/"kinformer-tui"/"kinformer-released"/' "$source/Cargo.toml"
  sed -i 's/CARGO_BIN_EXE_kinformer-tui/CARGO_BIN_EXE_kinformer-released/' "$source/tests/support/mod.rs"
  # And its library needs a version of its own, or cargo takes the one crate's build for the other's.
  sed -i '/^name = "kinformer"$/{n;s/"$/+released"/}' "$source"/Cargo.{toml,lock}
  echo $RELEASE >"$home/commit"
fi
[ ! -x "$home/kinformer-tui" ] || exit 0

# Builds the target of kind $1 and name $2, and keeps its program as $3.
build() {
  cargo build --locked --manifest-path "$source/Cargo.toml" --target-dir "$target" --profile "$profile" \
    --message-format json-render-diagnostics "--$1" "$2" |
    sed -n "s/.*\"executable\":\"\([^\"]*\/$2[^\"]*\)\".*/\1/p" | xargs -I{} cp {} "$home/$3"
}
[ "$profile" = dev ] || build bench compare compare
build bin kinformer-released kinformer-tui
