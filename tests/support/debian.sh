#!/usr/bin/env bash
# Unpacks Debian's packages into a new folder, from the mirror that this system's apt uses. It installs nothing.
# Usage: debian.sh FOLDER PACKAGE...  They are of bookworm, or else all end with /trixie.
set -euo pipefail
folder=$1
shift
release=bookworm
[[ $1 != */* ]] || release=${1#*/}
rm -rf "$folder.partial"
mkdir -p "$folder.partial/lists/partial"
cd "$folder.partial"
# shellcheck disable=SC2016
mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -v security | sed -n 1p)
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $release main" >sources.list
options=(-qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$PWD/lists"
  -o "Dir::Cache=$PWD" -o Dir::State::Status=/dev/null -o Acquire::Languages=none)
apt-get "${options[@]}" update
apt-get "${options[@]}" download "$@"
for package in ./*.deb; do dpkg -x "$package" .; done
rm -rf lists ./*.deb ./*.bin
mv "$folder.partial" "$folder"
