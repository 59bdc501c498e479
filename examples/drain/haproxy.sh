#!/bin/sh
# Takes a member's server out of an HAProxy backend for its pause, and puts it back afterwards.
#
#   etcd-defrag run --before-member='haproxy.sh drain /run/haproxy/admin.sock etcd' \
#                   --after-member='haproxy.sh restore /run/haproxy/admin.sock etcd'
#
# With several load balancers, list each one's socket before the backend. A socket needs
# "level admin", and may be HOST:PORT. Needs socat.
#
# The server must have the member's name, a health check of its own and no agent check. The script
# stops that check and marks the server down. It never sets "maint", "drain" or "ready", so what an
# operator sets stays, even in the middle of a pause.
set -eu

# The bits of srv_check_state and srv_agent_state.
RUNNING=1 CONFIGURED=2

fail() {
    echo "haproxy.sh: $*" >&2
    exit 1
}

send() {
    case $socket in
    /*) address=UNIX-CONNECT:$socket ;;
    *) address=TCP:$socket ;;
    esac
    echo "$1" | socat -t 10 - "$address,connect-timeout=5" || fail "$socket does not answer"
}

# HAProxy answers a command that worked with nothing.
change() {
    answer=$(send "$1") || exit
    [ -z "$answer" ] || fail "$socket: $1: $answer"
}

# Sets $status and $others_up, and fails unless HAProxy lists the server. Its name comes from etcd,
# so it goes into no command before that. 4 asks for the servers' rows.
read_status() {
    rows=$(send "show stat $backend 4 -1") || exit
    status=$(echo "$rows" | awk -F, '!/^#/ && $2 "" == ENVIRON["DEFRAG_MEMBER_NAME"] { print $18 }')
    others_up=$(echo "$rows" | awk -F, '$2 "" != ENVIRON["DEFRAG_MEMBER_NAME"] && $18 == "UP"')
    [ -n "$status" ] || fail "$socket: $backend has no server named $server"
}

# Sets $check and $agent.
read_checks() {
    rows=$(send "show servers state $backend") || exit
    states=$(echo "$rows" | awk '$4 "" == ENVIRON["DEFRAG_MEMBER_NAME"] { print $14, $15 }')
    check=${states% *} agent=${states#* }
}

# An agent could mark the server up in mid-pause, and without a check nothing would afterwards.
follows_its_check() {
    read_checks
    [ $((check & CONFIGURED)) != 0 ] && [ $((agent & CONFIGURED)) = 0 ]
}

check_drain() {
    read_status
    follows_its_check || fail "$socket: $server needs a health check of its own, and no agent check"
    [ -n "$others_up" ] || fail "$socket: no server of $backend but $server is up"
}

drain() {
    change "disable health $backend/$server"
    # A check that is under way would mark the server up again.
    while read_checks && [ $((check & RUNNING)) != 0 ]; do
        sleep 0.1
    done
    change "set server $backend/$server health down"
    # gRPC and HTTP/2 clients keep their connections, so those have to be closed.
    change "shutdown sessions server $backend/$server"
}

restore() {
    read_status
    if follows_its_check; then
        change "enable health $backend/$server"
    fi
}

# The next member must not be drained before this one has passed its checks. --hook-timeout ends
# the wait.
await_health() {
    while read_status; do
        case $status in
        UP | 'no check') return ;;
        MAINT* | DRAIN*) echo "$socket: $server stays in $status, as it was set" && return ;;
        esac
        sleep 0.1
    done
}

[ $# -ge 3 ] || fail "expected drain or restore, one or more sockets, and a backend"
action=$1 server=$DEFRAG_MEMBER_NAME
shift
# Leaves only the sockets as arguments.
for backend; do :; done
left=$#
for socket; do
    shift
    [ $((left -= 1)) = 0 ] || set -- "$@" "$socket"
done

case $action in
drain)
    for socket; do check_drain; done
    for socket; do drain; done
    ;;
restore)
    # One load balancer's failure must neither keep the others drained nor go unseen.
    code=0
    for socket; do (restore) || code=1; done
    [ $code = 0 ] || exit $code
    for socket; do await_health; done
    ;;
*) fail "expected drain or restore, not $action" ;;
esac
