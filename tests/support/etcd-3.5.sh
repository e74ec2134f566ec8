#!/usr/bin/env bash
# Unpacks Debian trixie's etcd into the folder $1, from the mirror that this system's apt uses. It installs nothing.
set -euo pipefail
folder=$1
mkdir -p "$folder/lists/partial"
cd "$folder"
# shellcheck disable=SC2016
mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -v security | sed -n 1p)
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >sources.list
options=(-qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$PWD/lists"
  -o "Dir::Cache=$PWD" -o Acquire::Languages=none)
apt-get "${options[@]}" update
apt-get "${options[@]}" download etcd-server/trixie
dpkg -x etcd-server_*.deb .
rm -r lists ./*.deb
mv usr/bin/etcd etcd
