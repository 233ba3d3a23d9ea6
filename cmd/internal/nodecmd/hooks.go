//go:build !faults

package nodecmd

import (
	"context"

	"github.com/morrow/morrow/internal/node"
)

func hooks(context.Context) (node.Hooks, error) { return node.Hooks{}, nil }
