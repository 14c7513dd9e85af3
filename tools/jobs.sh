# shellcheck shell=bash
# Background jobs that end with the script that sourced this, however it ends, and that get the time to stop their
# servers. Each is a process group, so that one signal reaches all of it.

# Runs a command or function in the background, without input. Its id is left in $!.
start_job() {
    set -m
    (
        trap 'exit 143' TERM # only once the running command has cleaned up
        "$@"
    ) < /dev/null &
    set +m
}

stop_jobs() {
    local job
    trap '' INT TERM HUP
    for job in $(jobs -p); do kill -TERM -- "-$job" 2> /dev/null || true; done
    wait 2> /dev/null
}

trap stop_jobs EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 143' TERM
