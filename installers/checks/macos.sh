# shellcheck shell=bash disable=SC2154
# Nothing for macOS can be run here. This reads the packages back with independent tools.

need_packages p7zip-full libarchive-tools file ruby

for arch in aarch64 x86_64; do
  name=ralph-$version-darwin-$arch
  tar -xzf "$dist/$name.tar.gz" -C "$scratch"
  for command in "${commands[@]}"; do
    check "macOS $arch: $command is linked" file "$scratch/$name/bin/$command" && said "Mach-O 64-bit ${arch/aarch64/arm64} executable"
  done
  check "macOS $arch: has man pages and completions" has_manuals "$scratch/$name/share"
  check "macOS $arch: 7-Zip unpacks the .pkg" 7z x -txar -o"$scratch/pkg-$arch" "$dist/$name.pkg"
  mkdir "$scratch/pkg-$arch/root"
  bsdtar -xf "$scratch/pkg-$arch/Payload" -C "$scratch/pkg-$arch/root"
  check "macOS $arch: its commands are the archive's" diff -r "$scratch/$name/bin" "$scratch/pkg-$arch/root/bin"
  check "macOS $arch: its description is sound XML" ruby -r rexml/document -e 'puts REXML::Document.new(ARGF).root["version"]' \
    "$scratch/pkg-$arch/PackageInfo" && said "$version"
  check "macOS $arch: the formula has its checksum" grep -F "$(sha256sum <"$dist/$name.tar.gz" | cut -c 1-64)" "$dist/ralph.rb"
done
check 'the formula is sound Ruby' ruby -c "$dist/ralph.rb"
