# shellcheck shell=bash
# A throwaway Debian root, of this machine's release and from its mirror. It is removed when the script ends.

# Sets $root and $release. The argument names packages beyond the essential ones, with commas between them.
make_root() {
    local mirror
    [ "$(id -u)" = 0 ] || { echo "$0: run this as root" >&2 && exit 2; }
    release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    # shellcheck disable=SC2016 # apt expands it
    mirror=$(apt-get indextargets --format '$(REPO_URI)' "Codename: $release" | sed -n 1p)
    [ -n "$mirror" ] || { echo "$0: apt knows no mirror of $release; run apt-get update" >&2 && exit 1; }

    root=$(mktemp -d /var/tmp/tamp-root-XXXXXX)
    trap 'rm -rf --one-file-system "$root"' EXIT
    chmod 755 "$root"
    debootstrap --variant=minbase --include="$1" "$release" "$root" "$mirror" > /dev/null
    echo force-unsafe-io > "$root/etc/dpkg/dpkg.cfg.d/unsafe-io"
    cp /etc/hosts "$root/etc"
}

# Runs a command in the root. Its mounts and processes are private, so they end with it.
in_root() {
    # shellcheck disable=SC2016 # the inner shell expands them
    unshare --mount --pid --fork --kill-child --mount-proc="$root/proc" bash -ec '
        mount --rbind /dev "$0/dev"
        env -i PATH=/usr/sbin:/usr/bin chroot "$0" "$@"' "$root" "$@" < /dev/null
}
