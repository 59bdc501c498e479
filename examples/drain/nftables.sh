#!/bin/sh
# Turns a member's clients away for its pause. Clients that list every member, as an API server with
# an external etcd does, then use the others. Run it as root on the member's own machine:
#
#   etcd-defrag run --local --before-member='nftables.sh drain 192.0.2.11 192.0.2.12' \
#                           --after-member='nftables.sh restore'
#
# The arguments are the clients' addresses or networks. etcd-defrag must connect from another one,
# such as loopback, since it has to reach the member. If a client shares an address with the member,
# add --transport=grpc: etcd's gateway may call the member from there. Needs nft and ss.
set -eu

action=$1 port=${DEFRAG_MEMBER_URL##*:}
shift

fail() {
    echo "nftables.sh: $*" >&2
    exit 1
}

case $port in
'' | *[!0-9]*) fail "$DEFRAG_MEMBER_URL has no port" ;;
esac
table="inet etcd_defrag_$port"

# Adding the table first makes deleting it succeed, whether or not it was there.
remove_rules() {
    echo "add table $table; delete table $table"
}

# If restore never runs, the member comes back by itself once the addresses have timed out.
add_rules() {
    cat <<END
table $table {
    set ip4_clients { type ipv4_addr; flags interval, timeout; timeout 15m; }
    set ip6_clients { type ipv6_addr; flags interval, timeout; timeout 15m; }
    chain input {
        type filter hook input priority filter - 1;
        ip saddr @ip4_clients tcp dport $port reject with tcp reset
        ip6 saddr @ip6_clients tcp dport $port reject with tcp reset
    }
}
END
    for client; do
        case $client in
        *:*) echo "add element $table ip6_clients { $client }" ;;
        *) echo "add element $table ip4_clients { $client }" ;;
        esac
    done
}

case $action in
drain)
    [ $# -gt 0 ] || fail "give the addresses of the clients"
    { remove_rules && add_rules "$@"; } | nft -f -
    # A connection that only carries watches sends nothing, so the rules would not close it.
    for client; do
        ss --kill --tcp --no-header dst "[$client]" sport = ":$port" >/dev/null
    done
    ;;
restore) remove_rules | nft -f - ;;
*) fail "expected drain or restore, not $action" ;;
esac
