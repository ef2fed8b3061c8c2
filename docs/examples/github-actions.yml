# Copy to .github/workflows/models.yml. requirements.txt names irforge, with its s3 extra, by git URL or wheel.
name: models
on:
  push:
    branches: [main]
  pull_request:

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
      - uses: actions/checkout@v4
        with:
          lfs: true
      - uses: actions/setup-python@v5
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

      # With a shared store, drop both cache steps: a push that changes no model then installs no toolchain.
      - uses: actions/cache@v4
        with:
          path: cache/store
          key: shard${{ matrix.shard }}-${{ steps.keys.outputs.store }}
          restore-keys: shard${{ matrix.shard }}-irforge-store
      - uses: actions/cache@v4
        with:
          path: |
            .toolchains/*
            !.toolchains/downloads
          key: shard${{ matrix.shard }}-${{ steps.keys.outputs.toolchains }}

      - run: irforge shard=${{ matrix.shard }}/2
        env:
          IRFORGE_REMOTE: ${{ vars.IRFORGE_REMOTE }}
          IRFORGE_REMOTE_MODE: ${{ github.event_name == 'push' && 'read-write' || 'read-only' }}
          # Give pull requests keys that can only read: the mode alone does not bind their code.
          AWS_ACCESS_KEY_ID: ${{ github.event_name == 'push' && secrets.STORE_WRITER_ID || secrets.STORE_READER_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ github.event_name == 'push' && secrets.STORE_WRITER_KEY || secrets.STORE_READER_KEY }}
      - run: irforge gc --max-size 2GB
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: models-${{ matrix.shard }}
          path: |
            cache/blobs
            cache/reports
