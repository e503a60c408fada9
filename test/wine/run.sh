#!/bin/sh
# Runs a command with a fresh Wine, in namespaces that have only loopback:
#   sudo test/wine/run.sh sh -c 'GOOS=windows go test -exec "$WINE" ./vnet/...'
# Inside, GOFLAGS makes Windows builds that Wine can run, and WINE names it.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
PATH=$PATH:/usr/sbin:/sbin

if [ $$ != 1 ] || [ -z "${WINE_SANDBOX:-}" ]; then
	GOOS=windows go mod download
	export WINE_SANDBOX=1
	exec unshare --net --pid --fork --mount-proc --kill-child "$0" "$@"
fi

# All of this vanishes with the namespaces, however the command ends.
mount -t tmpfs tmpfs /run
scratch=/run/wine
mkdir $scratch
ip link set lo up
printf '127.0.0.1 localhost %s\n::1 localhost\n' "$(uname -n)" >$scratch/hosts
echo 'nameserver 127.0.0.1' >$scratch/resolv.conf
for file in hosts resolv.conf; do
	[ ! -e /etc/$file ] || mount --bind $scratch/$file /etc/$file
done

# Wine 8 refuses an ioctl that Go applies to every UDP socket, and the newer of
# Go's two ways to delete a file.
sockets=$(go env GOROOT)/src/net/fd_windows.go
files=$(go env GOROOT)/src/internal/syscall/windows/at_windows.go
sed 's/windows\.SIO_UDP_NETRESET/syscall.SIO_UDP_CONNRESET/' "$sockets" >$scratch/sockets.go
sed 's/^var TestDeleteatFallback bool/& = true/' "$files" >$scratch/files.go
printf '{"Replace": {"%s": "%s", "%s": "%s"}}\n' "$sockets" $scratch/sockets.go "$files" $scratch/files.go >$scratch/overlay.json

WINE=/usr/lib/wine/wine64
[ -x $WINE ] || WINE=/usr/lib/wine/wine
export WINE WINEPREFIX=$scratch/prefix WINEARCH=win64 WINEDEBUG=-all WINEDLLOVERRIDES='mscoree=;mshtml=;winemenubuilder.exe=;winebrowser.exe='
export TMPDIR=$scratch XDG_RUNTIME_DIR=$scratch LC_ALL=C.UTF-8 GOFLAGS="-trimpath -overlay=$scratch/overlay.json"
unset DISPLAY WAYLAND_DISPLAY http_proxy https_proxy HTTP_PROXY HTTPS_PROXY
mkdir $WINEPREFIX
# Wine's own services keep whatever output they start with, so they get none.
/usr/lib/wine/wineserver -p >/dev/null 2>&1
$WINE cmd /c exit >/dev/null 2>&1 # the first program sets the prefix up
x86_64-w64-mingw32-gcc -shared -o $WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll "$here/testdata/prng.c" -ladvapi32

# Not exec: the first process of a PID namespace has to collect the orphans.
"$@"
