<#
.SYNOPSIS
Installs Ralph for one user, or takes it out again. It needs no administrator.

.DESCRIPTION
install.ps1 [-From SOURCE] [-Prefix FOLDER] [-Platform NAME] [-NoModifyPath] [-Uninstall]

-From SOURCE    A release's address or folder, an unpacked archive, a folder of built commands, or a
                checkout to build. By default RALPH_RELEASE_URL, or else what this script came with.
-Prefix FOLDER  The commands go in its bin folder. By default .ralph in your home folder.
-Platform NAME  The release to take, such as windows-x86_64. By default this machine's.
-NoModifyPath   Leave PATH alone.
-Uninstall      Remove what this script installed. Projects, settings and run history stay.
#>

# Piped into iex, a script runs in the caller's own scope. So everything is in a block, even the parameters.
& {
    [CmdletBinding()]
    param(
        [string] $From = $env:RALPH_RELEASE_URL,
        [string] $Prefix = (Join-Path $HOME '.ralph'),
        [string] $Platform,
        [switch] $NoModifyPath,
        [switch] $Uninstall
    )

    # `installers/build` fills this in from RALPH_RELEASE_URL.
    $BuiltInAddress = ''
    $Commands = 'ralph', 'ralph-loop', 'ralph-setup', 'ralph-import', 'ralph-monitor'
    # Lists each installed file with its checksum. A file that does not match is left alone.
    $Receipt = 'share/ralph/files.sha256'
    # Each of Ralph's binaries contains this text, which tells it from another tool's.
    $Signature = 'Runs a coding agent in a loop until a plan is finished, and trusts only what it measures'
    # An encoding that reads any bytes as text, and writes them back unchanged.
    $AnyBytes = [Text.Encoding]::GetEncoding(28591)
    $OnWindows = [Environment]::OSVersion.Platform -eq 'Win32NT'

    function Test-File([string] $Folder, [string] $Name) {
        [IO.File]::Exists([IO.Path]::Combine($Folder, $Name))
    }

    function Get-Sum([string] $Folder, [string] $Name) {
        if (Test-File $Folder $Name) {
            (Get-FileHash -LiteralPath (Join-Path $Folder $Name) -Algorithm SHA256).Hash.ToLowerInvariant()
        }
    }

    function Read-SumList([string] $Folder, [string] $Name) {
        $sums = @{}
        if (Test-File $Folder $Name) {
            foreach ($line in [IO.File]::ReadAllLines((Join-Path $Folder $Name))) {
                if ($line -notlike '*..*' -and $line -match '^([0-9a-f]{64}) [ *](\S+)$') { $sums[$Matches[2]] = $Matches[1] }
            }
        }
        $sums
    }

    # An update that was cut short leaves commands that no receipt lists.
    function Test-Own([string] $Name, [string] $Sum) {
        (Test-File $Prefix $Name) -and ((Get-Sum $Prefix $Name) -eq $Sum -or
            ($Name -like 'bin/*' -and [IO.File]::ReadAllText((Join-Path $Prefix $Name), $AnyBytes).Contains($Signature)))
    }

    function Get-Platform {
        # Windows on ARM runs x64 programs.
        if ($OnWindows) { return 'windows-x86_64' }
        "$(uname -s)-$(uname -m)".ToLowerInvariant().Replace('arm64', 'aarch64')
    }

    function Get-CommandFile([string] $Command) {
        if ($Platform -like 'windows-*') { "$Command.exe" } else { $Command }
    }

    function Resolve-Folder([string] $Path) {
        $ExecutionContext.SessionState.Path.GetUnresolvedProviderPathFromPSPath($Path).TrimEnd('\', '/')
    }

    function Select-Source {
        if ($From) { return $From }
        if ($PSScriptRoot) {
            if ((Test-File $PSScriptRoot 'SHA256SUMS') -or (Test-File $PSScriptRoot $Receipt)) { return $PSScriptRoot }
            if (Test-File $PSScriptRoot '../src/bin/ralph-loop.rs') { return Split-Path $PSScriptRoot }
        }
        if ($BuiltInAddress) { return $BuiltInAddress }
        throw 'This script has no release address. Give one, or a folder or a checkout, with -From.'
    }

    function Receive-File([string] $Source, [string] $Name, [string] $Work) {
        try {
            if ($Source -match '://') {
                [Net.ServicePointManager]::SecurityProtocol = [Net.ServicePointManager]::SecurityProtocol -bor 'Tls12'
                Invoke-WebRequest "$Source/$Name" -OutFile (Join-Path $Work $Name) -UseBasicParsing -TimeoutSec 1800
            } else {
                [IO.File]::Copy((Join-Path $Source $Name), (Join-Path $Work $Name))
            }
        } catch {
            throw "Cannot get $Source/${Name}: $($_.Exception.Message) Check the address and your connection. Nothing was installed."
        }
    }

    function Expand-Release([string] $Source, [string] $Work) {
        Receive-File $Source 'SHA256SUMS' $Work
        $sums = Read-SumList $Work 'SHA256SUMS'
        $pattern = "^ralph-(\d+\.\d+\.\d+)([0-9A-Za-z.+-]*)-$Platform\.(zip|tar\.gz)$"
        $archive = @($sums.Keys) -match $pattern |
            Sort-Object { [version]($_ -replace $pattern, '$1') }, { -not ($_ -replace $pattern, '$2') }, { $_ } | Select-Object -Last 1
        if (-not $archive) {
            throw "$Source/SHA256SUMS has no checksum for $Platform, and nothing unchecked is installed. Check the address."
        }
        Receive-File $Source $archive $Work
        if ((Get-Sum $Work $archive) -ne $sums[$archive]) {
            throw "$archive does not match its checksum: it is damaged, cut off or altered. Nothing was installed."
        }
        if ($archive -like '*.zip') {
            Add-Type -AssemblyName System.IO.Compression.FileSystem
            [IO.Compression.ZipFile]::ExtractToDirectory((Join-Path $Work $archive), $Work)
        } else {
            tar -xzf (Join-Path $Work $archive) -C $Work
        }
        Join-Path $Work ($archive -replace '\.(zip|tar\.gz)$')
    }

    function Copy-File([string] $Path, [string] $Destination) {
        $null = [IO.Directory]::CreateDirectory([IO.Path]::GetDirectoryName($Destination))
        [IO.File]::Copy($Path, $Destination)
    }

    function Copy-BuiltCommand([string] $Built, [string] $Work) {
        $new = Join-Path $Work 'built'
        $lines = foreach ($name in $Commands | ForEach-Object { Get-CommandFile $_ }) {
            if (-not (Test-File $Built $name)) { throw "$Built lacks $name. Build all five with: cargo build --release" }
            Copy-File (Join-Path $Built $name) (Join-Path $new "bin/$name")
            "$(Get-Sum $Built $name)  bin/$name`n"
        }
        $null = [IO.Directory]::CreateDirectory((Join-Path $new 'share/ralph'))
        [IO.File]::WriteAllText((Join-Path $new $Receipt), -join $lines)
        $new
    }

    function Invoke-Build([string] $Checkout) {
        if (-not (Get-Command cargo -ErrorAction Ignore)) {
            throw 'A checkout is built with Rust, and cargo is not on PATH. Install Rust, or give a release with -From.'
        }
        $target = if ($env:CARGO_TARGET_DIR) { Resolve-Folder $env:CARGO_TARGET_DIR } else { Join-Path $Checkout 'target' }
        # Windows PowerShell would take cargo's progress lines for errors.
        $ErrorActionPreference = 'Continue'
        cargo build --release --locked --manifest-path (Join-Path $Checkout 'Cargo.toml') --target-dir $target | Out-Host
        if ($LASTEXITCODE) { throw 'The build failed, as cargo says above. Nothing was installed.' }
        Join-Path $target 'release'
    }

    # Returns a folder with bin, share and a receipt.
    function Get-NewInstall([string] $Source, [string] $Work) {
        if ($Source -match '://') {
            if ($Source -notmatch '^(https://.|http://(localhost|127(\.\d+){3}|\[::1\])(:\d+)?(/|$))') {
                throw "$Source is not an https address, so anyone on the way could change both the release and its checksum."
            }
            return Expand-Release $Source.TrimEnd('/') $Work
        }
        $folder = Resolve-Folder $Source
        if (Test-File $folder 'SHA256SUMS') { return Expand-Release $folder $Work }
        if (Test-File $folder $Receipt) { return $folder }
        if (Test-File $folder 'src/bin/ralph-loop.rs') { return Copy-BuiltCommand (Invoke-Build $folder) $Work }
        if (Test-File $folder (Get-CommandFile 'ralph-loop')) {
            Write-Warning "$folder has no checksums, so its commands are taken on trust."
            return Copy-BuiltCommand $folder $Work
        }
        throw "$folder is not a folder with a release (SHA256SUMS and its archives), built commands or a checkout."
    }

    # Returns the names that may be written.
    function Select-OwnFile([string] $New) {
        if (Test-File $Prefix 'share/ralph/managed-by') {
            throw "Ralph in $Prefix was installed by $([IO.File]::ReadAllText((Join-Path $Prefix 'share/ralph/managed-by')).Trim()). Or choose another -Prefix."
        }
        $old, $sums = (Read-SumList $Prefix $Receipt), (Read-SumList $New $Receipt)
        foreach ($name in $Commands | ForEach-Object { "bin/$(Get-CommandFile $_)" }) {
            if (-not $sums[$name]) { throw "The release lacks $name. Nothing was installed." }
        }
        foreach ($name in @($sums.Keys) -match '^(bin|share)/') {
            if ((Get-Sum $New $name) -ne $sums[$name]) {
                throw "$New/$name is missing or does not match its checksum. Nothing was installed."
            }
            $place = Join-Path $Prefix $name
            if (-not (Test-Path -LiteralPath $place) -or (Test-Own $name $old[$name]) -or (Test-Own $name $sums[$name])) {
                $name
            } elseif ($name -like 'bin/*') {
                throw "$place was not installed by this script. Move it away, or choose another -Prefix. Nothing was installed."
            } else {
                Write-Warning "$place is not ours, and stays."
            }
        }
        $Receipt
    }

    # A release for another system cannot be test-run here, so it may not replace an install.
    function Test-Release([string] $New) {
        if ($Platform -ne (Get-Platform) -and -not (Test-File $Prefix $Receipt)) { return }
        $said = try { & (Join-Path $New "bin/$(Get-CommandFile 'ralph')") --version } catch { "$_" }
        if ("$said" -notmatch '^ralph \d') { throw "These commands do not run on this machine. $said Install from a checkout. Nothing was installed." }
    }

    # Windows will not overwrite a running program, but lets it be moved aside.
    function Move-IntoPlace([string] $New, [string[]] $Names) {
        $staging = Join-Path $Prefix "bin/.ralph-update-$([guid]::NewGuid())"
        $moved = New-Object Collections.Stack
        try {
            foreach ($name in $Names) { Copy-File (Join-Path $New $name) (Join-Path $staging $name) }
            foreach ($name in $Names) {
                $place, $staged = (Join-Path $Prefix $name), (Join-Path $staging $name)
                $null = [IO.Directory]::CreateDirectory([IO.Path]::GetDirectoryName($place))
                if (Test-File $Prefix $name) { [IO.File]::Move($place, "$staged.old"); $moved.Push(($place, "$staged.old")) }
                [IO.File]::Move($staged, $place); $moved.Push(($staged, $place))
            }
            $moved.Clear()
        } catch {
            throw "Cannot write in ${Prefix}: $($_.Exception.Message) Nothing was installed."
        } finally {
            foreach ($move in $moved) { [IO.File]::Move($move[1], $move[0]) }
            Clear-Staging
        }
    }

    function Clear-Staging {
        Get-ChildItem -LiteralPath (Join-Path $Prefix 'bin') -Filter '.ralph-update-*' -Force -ErrorAction Ignore |
            Remove-Item -Recurse -Force -ErrorAction Ignore
    }

    # Removes the file, and any of Ralph's folders that this leaves empty.
    function Unpublish-File([string] $Name) {
        [IO.File]::Delete((Join-Path $Prefix $Name))
        while ($Name -match '^(.+)/') {
            $Name = $Matches[1]
            $folder = [IO.DirectoryInfo] (Join-Path $Prefix $Name)
            $isOurs = ($Prefix -eq (Join-Path $HOME '.ralph') -or $Name -match '/ralph(/|$)') -and -not ($folder.Attributes -band 'ReparsePoint')
            if (-not $isOurs -or $folder.GetFileSystemInfos()) { return }
            $folder.Delete()
        }
    }

    # Returns a value of PATH with the folder added once, or removed. Other entries stay unchanged.
    function Edit-PathList([string] $List, [string] $Folder, [bool] $Wanted) {
        $entries = @(if ($List) { $List -split ';' })
        $others = @($entries | Where-Object { [Environment]::ExpandEnvironmentVariables($_).TrimEnd('\') -ne $Folder })
        if (-not $Wanted) { return $others -join ';' }
        if ($others.Count -lt $entries.Count) { return $List }
        if ($env:USERPROFILE -and $Folder.StartsWith("$env:USERPROFILE\", 'OrdinalIgnoreCase')) {
            $Folder = '%USERPROFILE%' + $Folder.Substring($env:USERPROFILE.Length)
        }
        (@($Folder) + $entries) -join ';'
    }

    function Edit-WindowsPath([string] $Folder, [bool] $Wanted) {
        # Through the registry, since .NET's own call would expand the %NAMES% in the user's entries.
        $key = [Microsoft.Win32.Registry]::CurrentUser.CreateSubKey('Environment')
        $before = [string] $key.GetValue('Path', '', 'DoNotExpandEnvironmentNames')
        $after = Edit-PathList $before $Folder $Wanted
        if ($after -cne $before) {
            $key.SetValue('Path', $after, 'ExpandString')
            # Setting any variable tells Explorer to read them all again.
            [Environment]::SetEnvironmentVariable('RALPH_INSTALLING', '1', 'User')
            [Environment]::SetEnvironmentVariable('RALPH_INSTALLING', [NullString]::Value, 'User')
        }
        $key.Close()
    }

    function Edit-Profile([string] $Folder, [bool] $Wanted) {
        $written = $Folder -replace '[`"$]', '`$0'
        if ($written.StartsWith("$HOME/")) { $written = '$HOME' + $written.Substring($HOME.Length) }
        $line = "`$env:PATH = `"${written}:`$env:PATH`" # added by Ralph's installer`n"
        $line = $AnyBytes.GetString([Text.Encoding]::UTF8.GetBytes($line))
        $file = $PROFILE.CurrentUserAllHosts
        $text = if ([IO.File]::Exists($file)) { $AnyBytes.GetString([IO.File]::ReadAllBytes($file)) } else { '' }
        if ($text.Contains($line) -eq $Wanted) { return }
        $null = [IO.Directory]::CreateDirectory((Split-Path $file))
        $text = if (-not $Wanted) { $text.Replace($line, '') } elseif ($text -match '[^\n]\z') { "$text`n$line" } else { $text + $line }
        [IO.File]::WriteAllBytes($file, $AnyBytes.GetBytes($text))
    }

    function Edit-Path([bool] $Wanted) {
        if ($NoModifyPath) { return }
        if ($OnWindows) { Edit-WindowsPath (Join-Path $Prefix 'bin') $Wanted } else { Edit-Profile (Join-Path $Prefix 'bin') $Wanted }
    }

    function Write-NamesakeWarning {
        foreach ($command in $Commands) {
            $first = Get-Command $command -CommandType Application, ExternalScript -ErrorAction Ignore | Select-Object -First 1
            # PowerShell prefers a script to a program in the same folder.
            $script = if (Test-File $Prefix "bin/$command.ps1") { Join-Path $Prefix "bin/$command.ps1" }
            $other = @($script; if ($first) { $first.Source }) -ne (Join-Path $Prefix "bin/$(Get-CommandFile $command)") | Where-Object { $_ }
            if ($other) { Write-Warning "Another $command comes first on PATH in this terminal: $(@($other)[0]). If it still does in a new one, rename it." }
        }
    }

    # Runs the installed ralph, if it is for this system. Ralph works without what this does.
    function Invoke-Installed([string[]] $Arguments) {
        $name = "bin/$(Get-CommandFile 'ralph')"
        if ($Platform -ne (Get-Platform) -or -not (Test-Own $name '')) { return }
        # Windows PowerShell would take a line on standard error for a failure of the script.
        $ErrorActionPreference = 'Continue'
        & (Join-Path $Prefix $name) @Arguments
        if ($LASTEXITCODE) { Write-Warning "ralph $Arguments failed. Ralph works without it." }
    }

    function Install-Ralph {
        $work = [IO.Directory]::CreateDirectory((Join-Path ([IO.Path]::GetTempPath()) "ralph-$([guid]::NewGuid())")).FullName
        try {
            $new = Get-NewInstall (Select-Source) $work
            $old, $names = (Read-SumList $Prefix $Receipt), @(Select-OwnFile $new)
            Test-Release $new
            Move-IntoPlace $new $names
            $old.Keys | Where-Object { $_ -notin $names -and (Get-Sum $Prefix $_) -eq $old[$_] } | ForEach-Object { Unpublish-File $_ }
        } finally {
            Remove-Item -LiteralPath $work -Recurse -Force -ErrorAction Ignore
        }
        Invoke-Installed 'templates'
        Edit-Path $true
        Write-NamesakeWarning
        "Installed Ralph in $(Join-Path $Prefix 'bin')."
        if ($NoModifyPath) { 'Add it to PATH, then try: ralph demo' } else { 'Open a new terminal, then try: ralph demo' }
    }

    function Uninstall-Ralph {
        if (-not (Test-File $Prefix $Receipt)) {
            throw "This script has installed nothing in $Prefix. If you chose a -Prefix, give it again."
        }
        Clear-Staging
        $sums = Read-SumList $Prefix $Receipt
        Invoke-Installed 'templates', '--remove'
        foreach ($name in @($sums.Keys) -match '^(bin|share)/') {
            if (Test-Own $name $sums[$name]) {
                try { Unpublish-File $name } catch { throw "Cannot remove $name. If a run is going on, stop it; then uninstall again." }
            } elseif (Test-File $Prefix $name) {
                Write-Warning "$(Join-Path $Prefix $name) is not as it was installed, and stays."
            }
        }
        Unpublish-File $Receipt
        if ($Prefix -eq (Join-Path $HOME '.ralph') -and -not [IO.Directory]::GetFileSystemEntries($Prefix)) { [IO.Directory]::Delete($Prefix) }
        $bin = Join-Path $Prefix 'bin'
        if ($OnWindows -and [IO.Directory]::Exists($bin) -and [IO.Directory]::GetFileSystemEntries($bin)) {
            "$bin stays on PATH, since it holds other commands."
        } else {
            Edit-Path $false
        }
        "Removed Ralph from $Prefix. Your projects, settings and run history are as they were."
    }

    $ErrorActionPreference = 'Stop'
    $ProgressPreference = 'SilentlyContinue'
    # These two belong to the whole process, and so are put back.
    $protocols = [Net.ServicePointManager]::SecurityProtocol
    $exitCode = Get-Variable LASTEXITCODE -Scope Global -ValueOnly -ErrorAction Ignore
    try {
        $Prefix = Resolve-Folder $Prefix
        if (-not $Platform) { $Platform = Get-Platform }
        if ($Uninstall) { Uninstall-Ralph } else { Install-Ralph }
    } finally {
        [Net.ServicePointManager]::SecurityProtocol = $protocols
        if ($null -ne $exitCode) { $global:LASTEXITCODE = $exitCode } else { Remove-Variable LASTEXITCODE -Scope Global -ErrorAction Ignore }
    }
} @args
