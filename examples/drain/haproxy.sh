#!/bin/sh
# Takes a member's server out of an HAProxy backend for its pause, and puts it back afterwards.
#
#   etcd-defrag run --before-member='haproxy.sh drain /run/haproxy/admin.sock etcd' \
#                   --after-member='haproxy.sh restore /run/haproxy/admin.sock etcd'
#
# The server must have the member's name. The socket needs "level admin", and may be HOST:PORT.
# With several load balancers, join one command for each with && to drain, and with ; to restore.
# Needs socat.
set -eu

action=$1 socket=$2 backend=$3 server=$DEFRAG_MEMBER_NAME

fail() {
    echo "haproxy.sh: $*" >&2
    exit 1
}

send() {
    case $socket in
    /*) echo "$1" | socat -t 10 - "UNIX-CONNECT:$socket" ;;
    *) echo "$1" | socat -t 10 - "TCP:$socket" ;;
    esac
}

# HAProxy answers a command that worked with nothing.
change() {
    answer=$(send "$1")
    [ -z "$answer" ] || fail "$1: $answer"
}

# Prints "SERVER STATUS" for each server of the backend. 4 asks for the servers' rows.
servers() {
    send "show stat $backend 4 -1" | awk -F, '!/^#/ && NF > 17 { print $2, $18 }'
}

# The name comes from etcd, so it goes into no command until HAProxy has listed it.
servers | cut -d ' ' -f 1 | grep -qxF -e "$server" || fail "$backend has no server named $server"

case $action in
drain)
    servers | grep -vxF -e "$server UP" | grep -q ' UP$' ||
        fail "no server of $backend but $server is up"
    change "set server $backend/$server state maint"
    # gRPC and HTTP/2 clients keep their connections, so those have to be closed.
    change "shutdown sessions server $backend/$server"
    ;;
restore)
    change "set server $backend/$server state ready"
    # The next member must not be drained before this one has passed its checks. --hook-timeout
    # ends the wait.
    until servers | grep -qxF -e "$server UP"; do
        sleep 0.1
    done
    ;;
*) fail "expected drain or restore, not $action" ;;
esac
