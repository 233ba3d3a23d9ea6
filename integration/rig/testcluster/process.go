package testcluster

import (
	"os"
	"os/exec"
	"runtime"
	"sync/atomic"
)

// process is one run of a node.
type process struct {
	cmd  *exec.Cmd
	done chan struct{}
	err  error // once done

	paused atomic.Bool
	// foreseen is set once someone causes or awaits the end.
	foreseen atomic.Bool
}

func startProcess(cmd *exec.Cmd, logPath string) (*process, error) {
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, childAttributes()

	p := &process{cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The child dies with the thread that started it, so that thread must last.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		if started <- err; err == nil {
			p.err = cmd.Wait()
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

func (p *process) running() bool {
	if p == nil {
		return false
	}
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

func (p *process) signal(signal os.Signal) {
	_ = p.cmd.Process.Signal(signal) // fails only if the process has ended
}

// StartProgram runs a server that is no node. It too dies with this process.
func StartProgram(cmd *exec.Cmd, logPath string) (kill func(), err error) {
	p, err := startProcess(cmd, logPath)
	if err != nil {
		return nil, err
	}
	return func() {
		p.signal(os.Kill)
		<-p.done
	}, nil
}
