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
        target: [lint sanity unit dist, integration, faults, test-slow, test-real-driver]
    steps:
      - uses: actions/checkout@v4
      # A hosted runner is thrown away after its job.
      - run: sudo make ${{ matrix.target }} GPUREADY_DISPOSABLE_MACHINE=1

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
