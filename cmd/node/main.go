// Command node is cmd/morrow-node, at the path that the first release gave it.
package main

import "github.com/morrow/morrow/cmd/internal/nodecmd"

func main() { nodecmd.Main() }
