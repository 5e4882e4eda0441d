name: kind

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: kind-${{ github.ref }}
  cancel-in-progress: true

jobs:
  demo:
    # The demo needs 4 CPUs, which this runner has in a public repository.
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
    - uses: actions/checkout@v5
      with:
        persist-credentials: false
    - uses: actions/setup-go@v6
      with:
        go-version: "~1.27.0"
    - run: make demo-kind
    - name: Collect the node's logs
      if: failure()
      run: |
        kind=$(go run ./test/testbed/cmd/tool kind)
        "$kind" export logs --name dranuma out/logs
    - if: failure()
      uses: actions/upload-artifact@v4
      with:
        name: kind-logs
        path: out/logs
    - run: make demo-kind-delete
