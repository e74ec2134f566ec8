name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  archives:
    # A Mac can build all four, and nothing else has Apple's SDK.
    runs-on: macos-latest
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag is the version
        run: |
          rustup update stable
          test "v$(cargo pkgid --package kinformer | sed 's/.*[#@]//')" = "$GITHUB_REF_NAME"
      - name: Build the archives and the krew manifest
        run: RELEASE_URL="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME" release/build.sh
      - name: Publish them
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file CHANGELOG.md target/archives/*
