---
name: CI
on:
  push:
  pull_request:
  schedule:
    - cron: "17 4 * * 1"

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 240
    strategy:
      fail-fast: false
      matrix:
        target: [lint sanity unit dist, integration, faults, test-slow, test-vm, test-unstable, test-real-driver]
    steps:
      # One test sets a node up with the last release.
      - uses: actions/checkout@v4
        with: {fetch-depth: 0}
      - run: sudo make ${{ matrix.target }}

  molecule:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        # test-slow runs the others.
        scenario: [fcos, rhel7]
    steps:
      - uses: actions/checkout@v4
      - run: sudo make molecule SCENARIO=${{ matrix.scenario }}
