#!/bin/sh
# Builds the Windows zips and setup programs, and winget's manifest for them: build.sh VERSION OUTDIR
#
# WINDOWS_ARCHES picks the processors, and REPOSITORY is the address of the project on GitHub.
# WINTUN_ZIP names Wintun's archive, to bundle it. WINTUN_URL and WINTUN_SHA256
# replace the pinned ones, for a mirror or a test.
set -eu
[ $# = 2 ] || { echo "usage: $0 VERSION OUTDIR" >&2; exit 2; }
version=$1
mkdir -p "$2"
out=$(cd "$2" && pwd)
[ -z "${WINTUN_ZIP:-}" ] || WINTUN_ZIP=$(realpath "$WINTUN_ZIP")
cd "$(dirname "$0")/../.."

module=github.com/ghostlan/ghostlan
pinned() { sed -n "s/^[[:space:]]*$1 *= \"\(.*\)\"\$/\1/p" internal/sys/wintunzip/wintunzip.go; }
url=${WINTUN_URL:-$(pinned pinnedURL)}
sha256=${WINTUN_SHA256:-$(pinned pinnedSHA256)}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
files=$work/files
mkdir "$files"

if [ -n "${WINTUN_ZIP:-}" ]; then
	cp "$WINTUN_ZIP" "$files/${url##*/}"
	if ! echo "$sha256  $files/${url##*/}" | sha256sum --check --status; then
		echo "$WINTUN_ZIP does not have the SHA-256 $sha256: give the unchanged zip from $url" >&2
		exit 1
	fi
fi

cp LICENSE "$files/LICENSE.txt"
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || echo 1700000000)}
export SOURCE_DATE_EPOCH TZ=UTC LC_ALL=C

# build ARCH LDFLAGS OUTPUT PACKAGE
build() {
	CGO_ENABLED=0 GOOS=windows GOARCH=$1 go build -trimpath -buildvcs=false -o "$3" -ldflags "$2 -s -w
		-X $module/internal/version.override=$version
		-X $module/internal/sys/wintunzip.pinnedURL=$url
		-X $module/internal/sys/wintunzip.pinnedSHA256=$sha256" "$4"
}

# pack NAME FOLDER [OPTION...] zips with fixed times, modes and order, so that two builds of a commit are identical.
pack() (
	name=$1
	cd "$2"
	shift 2
	chmod 644 ./*
	touch -d "@$SOURCE_DATE_EPOCH" ./*
	rm -f "$out/$name.zip"
	zip -q -X "$out/$name.zip" ./* "$@"
)

repository=${REPOSITORY:-https://$module}
mkdir "$work/winget"
for manifest in installers/windows/winget/*.yaml; do
	sed "s|@VERSION@|${version#v}|; s|@REPOSITORY@|$repository|" "$manifest" >"$work/winget/${manifest##*/}"
done

for arch in ${WINDOWS_ARCHES:-amd64 arm64}; do
	name=ghostlan_${version#v}_windows_$arch
	build "$arch" '' "$files/" ./cmd/...
	build "$arch" '-H windowsgui' "$files/ghostlanw.exe" ./cmd/ghostlan
	# Either twin installs both, so the zip has the one for terminals, and the setup program the other.
	pack "$name" "$files" -x ghostlanw.exe
	makensis -V2 -WX "-DVERSION=${version#v}" "-DARCH=$arch" "-DFILES=$files" "-DOUTPUT=$out/${name}_setup.exe" installers/windows/ghostlan.nsi
	cat >>"$work/winget/Ghostlan.Ghostlan.installer.yaml" <<END
  - Architecture: $(echo "$arch" | sed s/amd64/x64/)
    InstallerUrl: $repository/releases/download/$version/${name}_setup.exe
    InstallerSha256: $(sha256sum <"$out/${name}_setup.exe" | cut -c 1-64 | tr a-f A-F)
END
done
pack "ghostlan_${version#v}_winget" "$work/winget"
