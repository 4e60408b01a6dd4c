# Builds jars that carry the library for Linux, macOS and Windows, and keeps them with the run.
name: release

on:
  push:
    tags: ['v*']
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # scripts/release cross-builds the others.
  library:
    strategy:
      matrix:
        include:
          - {target: aarch64-apple-darwin, platform: mac-aarch64}
          - {target: x86_64-apple-darwin, platform: mac-x86_64}
    runs-on: macos-latest
    steps:
      - uses: actions/checkout@v4
      - run: |
          rustup update stable
          rustup target add ${{ matrix.target }}
          cargo build --release --locked --target ${{ matrix.target }}
          mkdir -p natives/${{ matrix.platform }}
          cp target/${{ matrix.target }}/release/*.dylib natives/${{ matrix.platform }}
      - uses: actions/upload-artifact@v4
        with:
          name: library-${{ matrix.platform }}
          path: natives

  jars:
    needs: library
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-java@v4
        with: {distribution: temurin, java-version: 17}
      - uses: actions/download-artifact@v4
        with: {pattern: library-*, path: natives, merge-multiple: true}
      - run: rustup update stable && scripts/release natives
      - uses: actions/upload-artifact@v4
        with:
          name: jars
          path: target/dist

  try:
    needs: jars
    strategy:
      matrix:
        runner: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-java@v4
        with: {distribution: temurin, java-version: 17}
      - uses: actions/download-artifact@v4
        with: {name: jars, path: dist}
      - shell: bash
        run: java -jar dist/tenon.jar run graph.pb -i '[[1,2],[3,4]]' | grep -F '[[7.0, 10.0], [15.0, 22.0]]'

  try-musl:
    needs: jars
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: {name: jars, path: dist}
      - shell: bash
        run: |
          docker run --volume "$PWD:/tenon" --workdir /tenon eclipse-temurin:17-jre-alpine \
            java -jar dist/tenon.jar run graph.pb -i '[[1,2],[3,4]]' | grep -F '[[7.0, 10.0], [15.0, 22.0]]'
