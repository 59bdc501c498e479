// etcdctl at the release pinned in go.mod, for the benchmarks to compare with.
package main

import "go.etcd.io/etcd/etcdctl/v3/ctlv3"

func main() { ctlv3.MustStart() }
