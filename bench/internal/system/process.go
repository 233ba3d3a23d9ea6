package system

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/morrow/morrow/integration/rig/testcluster"
)

const loopback = "127.0.0.1"

// servers are a peer's processes, and the connections to them.
type servers struct {
	dir string
	// stop is the signal that ends a server at once and leaves nothing behind.
	stop    syscall.Signal
	user    *syscall.Credential
	running []*exec.Cmd
	hangUps []func()
}

func (s *servers) logPath() string { return filepath.Join(s.dir, "log") }

func (s *servers) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = s.dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: s.stop, Credential: s.user}
	return cmd
}

func (s *servers) start(program string, args ...string) error {
	log, err := os.OpenFile(s.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := s.command(program, args...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return errors.Join(err, s.Close())
	}
	s.running = append(s.running, cmd)
	return nil
}

// await repeats a check until the servers pass it, and ends them if they never do.
func (s *servers) await(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := testcluster.Until(ctx, ready); err != nil {
		log, _ := os.ReadFile(s.logPath()) // only adds to the error
		return errors.Join(fmt.Errorf("%w\n%s", err, log), s.Close())
	}
	return nil
}

func (s *servers) PIDs() (pids []int) {
	for _, cmd := range s.running {
		pids = append(pids, cmd.Process.Pid)
	}
	return pids
}

func (s *servers) Close() (err error) {
	for _, hangUp := range s.hangUps {
		hangUp()
	}
	for _, cmd := range s.running {
		err = errors.Join(err, syscall.Kill(-cmd.Process.Pid, s.stop))
		_ = cmd.Wait() // reports only the signal
	}
	return err
}

// freePorts are distinct, and were free a moment ago.
func freePorts(n int) (ports []string, err error) {
	for range n {
		listener, err := net.Listen("tcp", net.JoinHostPort(loopback, "0"))
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports = append(ports, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}

func output(program string, args ...string) (string, error) {
	out, err := exec.Command(program, args...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", program, err, out)
	}
	return strings.TrimSpace(string(out)), nil
}
