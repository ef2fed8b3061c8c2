# Copy to .github/workflows/models.yml. requirements.txt names irforge, with its s3 extra, by git URL or wheel.
# A pull request gets a comment on what it does to the models. A tag such as v1.4 becomes a signed release: put the
# private key in the secret SIGNING_KEY of an environment named release, and commit the public one as release.pub.
name: models
on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    env:
      IRFORGE_TOOLCHAINS: ${{ github.workspace }}/.toolchains
    steps:
      - uses: actions/checkout@v7
        with:
          lfs: true
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
          cache: pip
      - run: pip install -r requirements.txt
      - run: irforge plan --check
      - id: keys
        run: |
          {
            echo "store=$(irforge plan --cache-key shard=${{ matrix.shard }}/2)"
            echo "toolchains=$(irforge plan --toolchains-key)"
          } >> "$GITHUB_OUTPUT"

      # cache/store and cache/reports hold none of your samples, unless the manifest says share_data = true.
      # With a shared store, drop both cache steps: a push that changes no model then installs no toolchain.
      - uses: actions/cache@v6
        with:
          path: cache/store
          key: shard${{ matrix.shard }}-${{ steps.keys.outputs.store }}
          restore-keys: shard${{ matrix.shard }}-irforge-store
      - uses: actions/cache@v6
        with:
          path: |
            .toolchains/*
            !.toolchains/downloads
          key: shard${{ matrix.shard }}-${{ steps.keys.outputs.toolchains }}

      - run: irforge shard=${{ matrix.shard }}/2
        env:
          IRFORGE_REMOTE: ${{ vars.IRFORGE_REMOTE }}
          IRFORGE_REMOTE_MODE: ${{ github.ref == 'refs/heads/main' && 'read-write' || 'read-only' }}
          # Give pull requests keys that can only read: the mode alone does not bind their code.
          AWS_ACCESS_KEY_ID: ${{ github.ref == 'refs/heads/main' && secrets.STORE_WRITER_ID || secrets.STORE_READER_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ github.ref == 'refs/heads/main' && secrets.STORE_WRITER_KEY || secrets.STORE_READER_KEY }}
      - run: irforge gc --max-size 2GB
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: models-${{ matrix.shard }}
          path: |
            cache/blobs
            cache/reports

  # It builds what the shared store lacks: with none, all of the models.
  review:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
        with:
          lfs: true
          fetch-depth: 2 # The pull request, merged into its base, and that base.
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
          cache: pip
      - run: pip install -r requirements.txt
      - run: |
          git branch --force base HEAD^1
          irforge diff base
        env:
          IRFORGE_REMOTE: ${{ vars.IRFORGE_REMOTE }}
          IRFORGE_REMOTE_MODE: read-only
          AWS_ACCESS_KEY_ID: ${{ secrets.STORE_READER_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.STORE_READER_KEY }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: diff
          path: cache/reports/diff.*

  # A job of its own, so that the pull request's models never run beside a token that can write.
  # A fork's token cannot comment. The same text is in the summary of the review job.
  comment:
    needs: review
    if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
    runs-on: ubuntu-24.04
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: diff
      - run: gh pr comment "$NUMBER" --body-file diff.md --edit-last --create-if-none
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          NUMBER: ${{ github.event.pull_request.number }}

  release:
    needs: build
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
        with:
          lfs: true
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
          cache: pip
      - run: pip install -r requirements.txt
      - run: |
          printenv SIGNING_KEY > "$RUNNER_TEMP/key.pem"
          irforge release "version=${GITHUB_REF_NAME#v}" "signing_key=$RUNNER_TEMP/key.pem"
        env:
          SIGNING_KEY: ${{ secrets.SIGNING_KEY }}
          IRFORGE_REMOTE: ${{ vars.IRFORGE_REMOTE }}
          IRFORGE_REMOTE_MODE: read-only
          AWS_ACCESS_KEY_ID: ${{ secrets.STORE_READER_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.STORE_READER_KEY }}
      - run: irforge verify cache/release/*.tar.gz --key release.pub
      - run: gh release create "$GITHUB_REF_NAME" cache/release/*.tar.gz --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
