# shellcheck shell=bash disable=SC2154
# The .deb, the .rpm and the archives.

need_packages rpm qemu-user libc6-arm64-cross libgcc-s1-arm64-cross binutils man-db zsh fish

root=$scratch/deb
mkdir -p "$root"/var/lib/dpkg/{info,updates} && touch "$root/var/lib/dpkg/status"
# The scratch root has no libc to depend on, and a slim system's dpkg leaves man pages out.
dpkg=(dpkg --root="$root" --log=/dev/null --force-depends --path-include='*')
check 'deb: installs' "${dpkg[@]}" --install "$dist/ralph_${version}_amd64.deb"
check 'deb: the commands work' commands_work "$root/usr/bin"
check 'deb: has man pages and completions' has_manuals "$root/usr/share"
check 'deb: a man page reads' man --local-file "$root/usr/share/man/man1/ralph-loop.1.gz" && said max-loops
exits 1 'deb: update leaves it to apt' as_user "$scratch/home" "$root/usr/bin/ralph" update && said apt
# shellcheck disable=SC2016
check 'bash completes a flag' bash -c 'source <("$0" completions bash); COMP_WORDS=(ralph-loop --max-l) COMP_CWORD=1
  $(complete -p ralph-loop | grep -o "_ralph[a-z_]*") ralph-loop --max-l ralph-loop; echo "${COMPREPLY[@]}"' "$root/usr/bin/ralph" && said --max-loops
# shellcheck disable=SC2016
check 'zsh loads the completions' as_user "$scratch/home" zsh -c 'autoload compinit; compinit -u; source <($0 completions zsh); echo $_comps[ralph-monitor]' "$root/usr/bin/ralph" && said _ralph-monitor
check 'fish completes a command' as_user "$scratch/home" fish -c "$root/usr/bin/ralph completions fish | source; complete -C 'ralph roll'" && said rollback
check 'deb: uninstalls' "${dpkg[@]}" --purge ralph
check 'deb: leaves nothing' has_no_files "$root/usr"

root=$scratch/rpm
check 'rpm: installs' rpm --root "$root" --install --nodeps "$dist/ralph-$version-1.x86_64.rpm"
check 'rpm: the commands work' commands_work "$root/usr/bin"
check 'rpm: has man pages and completions' has_manuals "$root/usr/share"
exits 1 'rpm: update leaves it to dnf' as_user "$scratch/home" "$root/usr/bin/ralph" update && said dnf
check 'rpm: uninstalls' rpm --root "$root" --erase ralph
check 'rpm: leaves nothing' has_no_files "$root/usr"

for arch in x86_64 aarch64; do
  tar -xzf "$dist/ralph-$version-linux-$arch.tar.gz" -C "$scratch"
  newest=$(readelf --version-info "$scratch/ralph-$version-linux-$arch"/bin/* | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -n 1)
  check "$arch: needs no glibc after 2.17 ($newest)" sort -VC <(printf '%s\n' "$newest" GLIBC_2.17)
done

arm=$scratch/ralph-$version-linux-aarch64
emulate=(qemu-aarch64 -L /usr/aarch64-linux-gnu)
# QEMU does not follow a program into another, so the shims find a script that emulates `ralph`.
cp -R "$arm/bin" "$scratch/emulated"
printf '#!/bin/sh\nexec %s "%s" "$@"\n' "${emulate[*]}" "$arm/bin/ralph" >"$scratch/emulated/ralph"
check 'arm64: ralph starts under emulation' "$scratch/emulated/ralph" --version && said "ralph $version"
for command in "${commands[@]:1}"; do
  check "arm64: $command starts under emulation" "${emulate[@]}" "$scratch/emulated/$command" --version && said "$command $version"
done
dpkg-deb --extract "$dist/ralph_${version}_arm64.deb" "$scratch/arm-deb"
check 'arm64: the .deb holds those commands' diff -r "$arm/bin" "$scratch/arm-deb/usr/bin"
rpm --root "$scratch/arm-rpm" --install --nodeps --ignorearch "$dist/ralph-$version-1.aarch64.rpm"
check 'arm64: the .rpm holds those commands' diff -r "$arm/bin" "$scratch/arm-rpm/usr/bin"
