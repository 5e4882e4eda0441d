name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

env:
  # Where the images go, as registry/name. Without it they are only attached.
  REPOSITORY: ${{ vars.IMAGE_REPOSITORY }}

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    permissions:
      contents: read
    steps:
    - uses: actions/checkout@v5
      with:
        persist-credentials: false
    - uses: actions/setup-go@v6
      with:
        go-version: "~1.27.0"
        cache: false
    # Make reads both from the environment.
    - run: make release
      env:
        VERSION: ${{ github.ref_name }}
        GOFLAGS: -trimpath
    - uses: actions/upload-artifact@v4
      with:
        name: release
        path: out/release

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
    steps:
    - uses: actions/download-artifact@v5
      with:
        name: release
    - run: sha256sum --check --strict checksums.txt
    - name: Push the images under one tag
      if: env.REPOSITORY != ''
      env:
        REGISTRY_USERNAME: ${{ secrets.REGISTRY_USERNAME }}
        REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
      run: |
        version=${GITHUB_REF_NAME#v}
        image=$REPOSITORY:$version
        docker login "${REPOSITORY%%/*}" --username "$REGISTRY_USERNAME" --password-stdin <<<"$REGISTRY_PASSWORD"
        for arch in amd64 arm64; do
          docker load --input "dranuma-image-$version-linux-$arch.tar"
          docker tag "$image" "$image-$arch"
          docker push "$image-$arch"
        done
        docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
    - name: Draft the release
      env:
        GH_TOKEN: ${{ github.token }}
        GH_REPO: ${{ github.repository }}
      run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes --prerelease=${{ contains(github.ref_name, '-') }} ./*
