#!/bin/sh
# Refuses a member whose disk is too full for the copy that a defragmentation makes. etcd-defrag can
# see only the local member's disk, so install this on each machine and call it there:
#
#   etcd-defrag run --before-member='ssh -- "$DEFRAG_MEMBER_HOST" \
#       check-disk.sh /var/lib/etcd "$DEFRAG_DISK_NEEDED_BYTES"'
set -eu

folder=$1 needed=$2
free=$(($(stat --file-system --format='%a * %S' "$folder")))

if [ "$free" -lt "$needed" ]; then
    echo "check-disk.sh: $folder has $free bytes free, and needs $((needed - free)) more" >&2
    exit 1
fi
