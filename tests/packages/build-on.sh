#!/bin/sh
# Builds a release TARBALL in a chroot of another Debian SUITE, and runs the unit tests there.
# FOLDER keeps the chroot. Needs root.
#
#   trixie    has newer compilers, whose warnings are errors. It leaves its Debian package in FOLDER,
#             and takes the changelog for that on stdin.
#   bullseye  stands in for RHEL 9 and Ubuntu 22.04: none of its libraries is newer than theirs.
#
# Usage: build-on.sh SUITE FOLDER TARBALL
set -eu

here=$(cd "$(dirname "$0")" && pwd)
suite=$1
folder=$(realpath -m "$2")
tarball=$3
root=$folder/root

PACKAGES="bpftool clang gcc libbpf-dev libc6-dev libcapstone-dev libcmocka-dev libcurl4-openssl-dev
libdebuginfod-dev libdw-dev libelf-dev libevent-dev libiberty-dev libjansson-dev liblzma-dev libmd-dev
libseccomp-dev libsmartcols-dev libsqlite3-dev libxxhash-dev libzstd-dev make pkg-config tzdata
zlib1g-dev"

# The chroot is made again whenever the list of its packages changes.
make_root() {
    wanted=$(printf '%s %s' "$PACKAGES" "$*" | tr '\n' ' ')
    if [ "$(cat "$root.packages" 2>/dev/null)" != "$wanted" ]; then
        sources=$("$here/../vm/apt-sources.sh" "$suite")
        rm -rf --one-file-system "$root" "$root.packages"
        mkdir -p "$folder"
        echo "$sources" | mmdebstrap --variant=apt --include="$wanted" "$suite" "$root" -
        echo "$wanted" >"$root.packages"
    fi
    rm -rf "$root/build"
    mkdir -p "$root/build/source"
    cp "$tarball" "$root/build"
    tar -xzf "$tarball" --strip-components=1 -C "$root/build/source"
}

# Runs a shell command in the source tree. Its mounts go when it ends.
inside() {
    # shellcheck disable=SC2016 # the inner shell expands these
    unshare --mount sh -ec 'mount -t proc proc "$1/proc"; mount --rbind /sys "$1/sys"
        exec chroot "$1" env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8 \
            sh -ec "cd /build/source; $2"' sh "$root" "$1"
}

expect_refusal() {
    if inside "./configure --quiet $1" >"$root/build/refusal" 2>&1 ||
        ! grep -q "$2" "$root/build/refusal"; then
        cat "$root/build/refusal" >&2
        echo "build-on: configure should have said: $2" >&2
        exit 1
    fi
}

# As on Ubuntu, when the tools of the running kernel are not installed and those of another are.
wrap_bpftool() {
    tools=$root/usr/lib/linux-tools/6.8.0-1-generic
    [ ! -d "$tools" ] || return 0
    mkdir -p "$tools"
    mv "$root/usr/sbin/bpftool" "$tools"
    printf '#!/bin/sh\necho "bpftool not found for this kernel" >&2; exit 2\n' >"$root/usr/sbin/bpftool"
    chmod +x "$root/usr/sbin/bpftool"
}

build_on_trixie() {
    make_root build-essential debhelper libzydis-dev </dev/null
    wrap_bpftool
    expect_refusal BPFTOOL=/usr/sbin/bpftool 'no bpftool here can link'
    inside "PROFD_CONFIGURE_FLAGS=--enable-werror packaging/make-deb.sh ../${tarball##*/} /build"
    cp "$root"/build/profd_*.deb "$folder"
    inside "./configure --quiet --enable-werror; make -s -j $(nproc); make -s -j $(nproc) check-unit"
}

build_on_bullseye() {
    make_root
    # Fedora and RHEL keep libiberty's headers in /usr/include itself.
    if [ -d "$root/usr/include/libiberty" ]; then
        mv "$root"/usr/include/libiberty/* "$root/usr/include"
        rmdir "$root/usr/include/libiberty"
    fi
    expect_refusal '' 'libbpf 1.0 is missing'
    expect_refusal --without-bpf 'Zydis 4 is missing'

    # It has no Zydis, so it gets this system's, as if a user had built that.
    mkdir "$root/build/include" "$root/build/lib"
    cp -R /usr/include/Zydis /usr/include/Zycore "$root/build/include"
    cp -P "$(dirname "$(gcc -print-file-name=libZydis.so)")"/libZy*.so* "$root/build/lib"
    # Its gcc warns of conversions that are safe, so only a missing function is an error.
    inside "./configure --quiet --without-bpf CPPFLAGS='-isystem /build/include' \
        CFLAGS='-O2 -Werror=implicit-function-declaration' \
        LDFLAGS='-L/build/lib -Wl,-rpath,/build/lib'; make -s -j $(nproc); make -s -j $(nproc) check-unit"
}

"build_on_$suite"
