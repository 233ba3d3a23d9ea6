package testcluster

import "syscall"

// childAttributes keep a terminal's Ctrl-C from the node, and have it killed when the thread that started it ends.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
