# Builds jars that carry the library for Linux, macOS and Windows, and keeps them with the run.
name: release

on:
  push:
    tags: ['v*']
  workflow_dispatch:

permissions:
  contents: read

jobs:
  library:
    strategy:
      matrix:
        include:
          - {runner: macos-latest, target: aarch64-apple-darwin, platform: mac-aarch64, files: '*.dylib'}
          - {runner: macos-latest, target: x86_64-apple-darwin, platform: mac-x86_64, files: '*.dylib'}
          - {runner: windows-latest, target: x86_64-pc-windows-msvc, platform: windows-x86_64, files: '*.dll'}
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - run: |
          rustup update stable
          rustup target add ${{ matrix.target }}
          cargo build --release --locked --target ${{ matrix.target }}
          mkdir -p natives/${{ matrix.platform }}
          cp target/${{ matrix.target }}/release/${{ matrix.files }} natives/${{ matrix.platform }}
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
