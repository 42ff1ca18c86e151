name: Test and package

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  # A repository variable: the folder that holds the newest release. Unset, none is built in.
  RALPH_RELEASE_URL: ${{ vars.RALPH_RELEASE_URL }}

defaults:
  run:
    shell: bash

jobs:
  native:
    name: Test and archive on ${{ matrix.platform }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-latest, platform: linux-x86_64 }
          - { runner: macos-latest, platform: darwin-aarch64 }
          - { runner: windows-latest, platform: windows-x86_64 }
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable --no-self-update
      - run: cargo clippy --locked --all-targets -- -D warnings
      - run: cargo test --locked
      - run: cargo build --locked --release
      - run: installers/archive ${{ matrix.platform }} target/release dist
      - name: Install, run and uninstall with install.sh
        if: runner.os != 'Windows'
        run: |
          sh target/stage/ralph-*/install.sh --from target/stage/ralph-*
          ~/.ralph/bin/ralph demo
          sh installers/install.sh --uninstall
      - name: Install, run and uninstall with install.ps1, in Windows PowerShell 5.1
        if: runner.os == 'Windows'
        shell: powershell
        run: |
          .\installers\install.ps1 -From (Get-Item target\stage\ralph-*).FullName
          $env:Path = [Environment]::GetEnvironmentVariable('Path', 'User') + ';' + $env:Path
          ralph demo
          if ($LASTEXITCODE) { exit 1 }
          .\installers\install.ps1 -Uninstall
      - name: Lint install.ps1
        if: runner.os == 'Windows'
        shell: pwsh
        run: Invoke-ScriptAnalyzer installers/install.ps1 -Severity Error -EnableExit
      - uses: actions/upload-artifact@v4
        with:
          name: native-${{ matrix.platform }}
          path: dist

  installers:
    name: Build every installer
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: installers/build
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: dist

  install:
    name: Install the package on ${{ matrix.runner }}
    needs: installers
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 15
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-latest, macos-latest, windows-latest]
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get install -y ./ralph_*_amd64.deb
          ralph demo
          sudo apt-get purge -y ralph
      - if: runner.os == 'macOS'
        run: |
          sudo installer -pkg ralph-*-darwin-aarch64.pkg -target /
          /usr/local/bin/ralph demo
          pkgutil --files ralph.commands | grep -x bin/ralph-loop
      - if: runner.os == 'Windows'
        shell: pwsh
        run: |
          $msi = (Get-Item *.msi).FullName
          if ((Start-Process msiexec "/i `"$msi`" /qn" -Wait -PassThru).ExitCode) { exit 1 }
          $env:Path = [Environment]::GetEnvironmentVariable('Path', 'User') + ';' + $env:Path
          ralph demo
          if ($LASTEXITCODE) { exit 1 }
          if ((Start-Process msiexec "/x `"$msi`" /qn" -Wait -PassThru).ExitCode) { exit 1 }
          if (Test-Path "$env:LOCALAPPDATA\Programs\Ralph") { exit 1 }
