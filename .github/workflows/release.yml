# Publishes a release when a tag such as v0.1.0 is pushed.
#
# This workflow has never run. Its make targets have, on Debian 12; its other steps are untested.
# To push the image too, set the variable IMAGE to its name without a tag, and the secrets
# REGISTRY_USER and REGISTRY_PASSWORD.
name: release

on:
  push:
    tags: ['v*']

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    container:
      image: debian:12
      options: --privileged  # buildah and the tests make mount namespaces.
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git make
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: git config --global safe.directory '*'
      - run: make setup-static
      - run: make -j"$(nproc)" check-reproducible
      - name: Check that the tag names this version
        run: test -f "build/release/etcd-defrag-${GITHUB_REF_NAME#v}.tar.gz"
      - run: make test-release test-static test-emulated
      - uses: actions/upload-artifact@v7
        with:
          name: release
          path: build/release

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: release
      - run: sha256sum --check SHA256SUMS
      - name: Push the image
        if: vars.IMAGE != ''
        env:
          IMAGE: ${{ vars.IMAGE }}
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          version=${GITHUB_REF_NAME#v}
          printenv REGISTRY_PASSWORD |
            skopeo login --username "$REGISTRY_USER" --password-stdin "${IMAGE%%/*}"
          skopeo copy --all --preserve-digests "oci-archive:etcd-defrag-$version-image.tar" \
            "docker://$IMAGE:$version"
      - name: Create the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes ./*
