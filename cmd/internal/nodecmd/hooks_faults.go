//go:build faults

package nodecmd

import (
	"context"
	"os"

	"github.com/morrow/morrow/integration/rig/faults"
	"github.com/morrow/morrow/internal/node"
)

// hooks puts the node's clock, disk and links under a test's control file.
func hooks(ctx context.Context) (node.Hooks, error) {
	path := os.Getenv(faults.Variable)
	if path == "" {
		return node.Hooks{}, nil
	}
	injector, err := faults.Follow(ctx, path)
	if err != nil {
		return node.Hooks{}, err
	}
	return node.Hooks{Now: injector.Now, Dial: injector.Dial, FreeDisk: injector.FreeDisk, AlterEntry: injector.AlterEntry}, nil
}
