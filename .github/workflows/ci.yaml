name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    # The testbed builds its guest from the host's Debian, and the crash test
    # mounts file systems.
    container:
      image: debian:13
      options: --privileged --init
    env:
      DRANUMA_CACHE: /var/cache/dranuma
    steps:
    - name: Install what the actions need
      run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates git zstd
    - uses: actions/checkout@v5
      with:
        persist-credentials: false
        # With FULL=1, the upgrade test builds released commits from the history.
        fetch-depth: 0
    - name: Trust the checkout, which another user owns
      run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
    - uses: actions/setup-go@v6
      with:
        go-version: "~1.27.0"
    - uses: actions/cache@v4
      with:
        path: ${{ env.DRANUMA_CACHE }}
        key: programs-${{ hashFiles('test/tools/*/go.sum', 'test/testbed/guest/system/*') }}
        restore-keys: programs-
    - run: .ci/run
      env:
        # The snapshots of real machines are not in the repository, so the tests that
        # read them skip. Any other missing prerequisite fails its test.
        DRANUMA_MACHINES: none
    - if: failure()
      uses: actions/upload-artifact@v4
      with:
        name: logs
        path: out/logs
        if-no-files-found: ignore
