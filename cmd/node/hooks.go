//go:build !faults

package main

import (
	"context"

	"github.com/morrow/morrow/internal/node"
)

func hooks(context.Context) (node.Hooks, error) { return node.Hooks{}, nil }
