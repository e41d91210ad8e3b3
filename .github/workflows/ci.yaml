# This workflow has never run on GitHub. It has only been checked with actionlint.
name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container:
      # .ci/run needs root on Debian. 20 is the oldest Node that gpuwarden supports.
      image: node:20-bookworm
      # The kubelet test makes namespaces, mounts and cgroups. Other tests need an init to reap orphans.
      options: --privileged --cgroupns=host --init
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          # The upgrade tests build an earlier commit.
          fetch-depth: 0
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - name: Own the checkout, or git refuses to read it
        run: chown -R root:root .
      - run: .ci/run
