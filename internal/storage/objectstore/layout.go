package objectstore

import (
	"path"
	"strconv"
	"strings"
)

const ledgerSuffix = ".ledger"

// Cluster is the prefix of all that a cluster writes.
func Cluster(id string) string { return id + "/" }

// Group is the prefix of all that one of its Raft groups writes.
func Group(cluster string, group uint32) string {
	return Cluster(cluster) + "group-" + strconv.FormatUint(uint64(group), 10) + "/"
}

// Ledgers is the prefix of a group's ledgers.
func Ledgers(cluster string, group uint32) string { return Group(cluster, group) + "ledgers/" }

// Ledger is the key of a bucket's ledger.
func Ledger(cluster string, group uint32, bucket uint64) string {
	return Ledgers(cluster, group) + strconv.FormatUint(bucket, 10) + ledgerSuffix
}

// ParseLedger returns the bucket whose ledger has that key.
func ParseLedger(key string) (bucket uint64, ok bool) {
	number, ok := strings.CutSuffix(path.Base(key), ledgerSuffix)
	bucket, err := strconv.ParseUint(number, 10, 64)
	return bucket, ok && err == nil && number == strconv.FormatUint(bucket, 10)
}
