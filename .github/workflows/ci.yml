name: CI

on:
  push:
    branches: ['**']
  pull_request:
  workflow_call: # release.yml runs all of this for a tag

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: .ci/run

  packages:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the version comes from the tags
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: sudo apt-get update -q && sudo apt-get install -qy --no-install-recommends nsis zip
      - name: Fetch Wintun, whose hash the build checks
        run: curl --fail --location --retry 3 --output "$RUNNER_TEMP/wintun.zip" "$(grep -o 'https://[^"]*\.zip' internal/sys/wintunzip/wintunzip.go)"
      - run: make dist WINTUN_ZIP="$RUNNER_TEMP/wintun.zip" REPOSITORY="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist/
          if-no-files-found: error

  windows:
    needs: packages
    strategy:
      fail-fast: false
      matrix:
        include:
          - {runner: windows-2025, arch: amd64}
          - {runner: windows-11-arm, arch: arm64}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    defaults:
      run:
        shell: pwsh
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - uses: actions/download-artifact@v5
        with:
          name: dist
          path: dist
      - run: go test ./...

      - name: Install silently
        run: |
          Set-NetFirewallProfile -All -Enabled True # as on a player's PC
          $setup = Start-Process (Get-Item dist/*_${{ matrix.arch }}_setup.exe) /S -PassThru -Wait
          if ($setup.ExitCode -ne 0) { throw "setup ended with $($setup.ExitCode)" }
          "$env:ProgramFiles\Ghostlan" >> $env:GITHUB_PATH

      - name: Every trial of the self-test passes
        run: |
          $report = ghostlan doctor --self-test --json | ConvertFrom-Json
          $report | ConvertTo-Json -Depth 5
          if ($report.findings -or $report.skipped -or -not $report.passed) { throw 'the self-test has found or skipped something' }

      - name: Host, pass game traffic through Wintun, crash and disconnect
        if: ${{ !cancelled() }} # one run should tell of every fault
        run: go test -tags installed -count=1 -v ./test/wine

      - name: Both the room and the home hear an unbound broadcast
        if: ${{ !cancelled() }}
        run: |
          New-NetFirewallRule -DisplayName 'Discovery test' -Direction Inbound -Protocol UDP -LocalPort 27015 -Action Allow | Out-Null
          go test -tags installed -count=1 -v ./test/windows

      - name: Show the service's log
        if: failure()
        run: Get-Content "$env:ProgramData\ghostlan\logs\*"

      - name: Uninstall, leaving nothing
        run: |
          Start-Process "$env:ProgramFiles\Ghostlan\uninstall.exe" /S -Wait
          $left = @(
            Get-Service Ghostlan -ErrorAction Ignore
            Get-LocalGroup ghostlan-users -ErrorAction Ignore
            Get-Item "$env:ProgramFiles\Ghostlan", "$env:ProgramData\ghostlan" -ErrorAction Ignore
            Get-Item 'HKLM:\SOFTWARE\Microsoft\Windows\CurrentVersion\Uninstall\Ghostlan' -ErrorAction Ignore
            [Environment]::GetEnvironmentVariable('Path', 'Machine') -split ';' -like '*\Ghostlan'
          )
          if ($left) { throw "left behind: $left" }
