#!/bin/bash
# Usage: write.sh COMMIT
#
# Writes the golden files of a release into a folder beside this script, with the kvcli of that
# very commit. release_test.go says what they must hold. It needs the ports 17379 and 17380.
set -eu
cd "$(dirname "$0")"
golden=$PWD/$(git rev-parse --short=7 "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git -C "$(git rev-parse --show-toplevel)" archive "$1" | tar -x -C "$work"
go -C "$work" build -o "$work/bin/kvcli" ./cmd/kvcli
PATH=$work/bin:$PATH
mkdir "$golden"
cd "$golden"

# A store with Ribbon filters, a value file, a bucket and kept logs, and an earlier backup of it.
export KVCLI_DB=store
seq -w 300 | sed 's/.*/key&,value&/' |
	kvcli import - --format csv --keep-changes 1MiB --filter-kind ribbon --prefix-rule fixed:5
printf 'large%.0s' {1..1000} | kvcli put large
kvcli put session alice --until 2999-01-01T00:00:00Z
kvcli put --hex ff00 80ff
kvcli compact
kvcli backup --update backup
kvcli add visits 7 --bucket counters
kvcli delete --from key100 --to key200
kvcli compact --from counters --to d
kvcli delete key300
kvcli export >export.jsonl
seq -w 300 | kvcli bloom build --filter-kind ribbon -o ribbon.bloom

# A member's folder after a power cut. Its Raft log is synced and its store is not, so the store lacks the last writes.
export KVCLI_DB=member
serve() {
	kvcli serve --listen 127.0.0.1:17379 --node a "$@" &
	server=$!
	until kvcli cluster status --server 127.0.0.1:17379 | grep -q ' leader '; do sleep 0.1; done
	exec 3<>/dev/tcp/127.0.0.1/17379
}
send() {
	printf '%s\r\n' "$*" >&3
	read -r reply <&3
	[[ $reply == [+:]* ]]
}
if kvcli help cluster | grep -qw init; then
	kvcli cluster init --node a --peer-listen 127.0.0.1:17380
	serve
else
	serve --cluster a=127.0.0.1:17380
fi
send SET applied 1
send SET deleted 1
send BF.RESERVE seen 0.01 100
send BF.ADD seen applied
kill "$server"
wait "$server"
serve
mkdir "$work/synced"
find member -maxdepth 1 -type f -exec cp {} "$work/synced" \;
send SET logged 2
send SET expiring 3 PXAT 32472144000000
send DEL deleted
send BF.ADD seen logged
kill -KILL "$server"
wait "$server" || true
find member -maxdepth 1 -type f -delete
cp "$work"/synced/* member
