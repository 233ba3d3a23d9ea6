// Command morrow-node runs one node of a Morrow cluster.
package main

import "github.com/morrow/morrow/cmd/internal/nodecmd"

func main() { nodecmd.Main() }
