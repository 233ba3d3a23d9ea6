//go:build !linux

package testcluster

import "syscall"

// childAttributes leave the node in this process group, so that Ctrl-C ends it too. Only Linux can do better.
func childAttributes() *syscall.SysProcAttr { return nil }
