package testcluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/morrow/morrow/integration/rig/faults"
)

// Node is one node, through all of its runs.
type Node struct {
	ID string
	// Address is that of the API. Raft and the actors have the next two ports.
	Address string
	// Dir is the data folder.
	Dir string

	options Options
	ports   ports
	clients clients

	mu     sync.Mutex
	binary string
	flags  []string
	runs   []*process
	faults Faults
}

func (c *Cluster) newNode() (*Node, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := os.MkdirAll(c.options.Dir, 0o700); err != nil {
		return nil, err
	}
	ports, err := reservePorts()
	if err != nil {
		return nil, err
	}
	id := fmt.Sprint("n", len(c.nodes)+1)
	n := &Node{ID: id, Address: ports.addresses[0], Dir: filepath.Join(c.options.Dir, id), options: c.options, ports: ports, binary: c.options.Binary}
	n.clients = newClients(n.URL(), c.options)
	c.nodes = append(c.nodes, n)
	return n, faults.Write(n.faultsPath(), faults.Faults{})
}

// SetFlags replaces --join and --bootstrap-expect for later runs. They come last
// on the command line, and so win over any other flag.
func (n *Node) SetFlags(flags ...string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.flags = flags
}

// SetBinary replaces the node's program for later runs and offline commands.
func (n *Node) SetBinary(path string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.binary = path
}

// Start runs the node, and does not wait for it to be ready.
func (n *Node) Start() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.latest().running() {
		return fmt.Errorf("%s is running already", n.ID)
	}
	own := []string{"--id", n.ID, "--data-dir", n.Dir, "--listen", n.Address}
	cmd := exec.Command(n.binary, slices.Concat(own, n.options.Flags, n.flags)...)
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "MORROW_") || strings.HasPrefix(v, "OTEL_") })
	cmd.Env = slices.Concat(inherited, []string{faults.Variable + "=" + n.faultsPath(), "GORACE=atexit_sleep_ms=0"}, n.options.Env)
	p, err := startProcess(cmd, n.LogPath())
	if err == nil {
		n.runs = append(n.runs, p)
	}
	return err
}

func (n *Node) latest() *process {
	if len(n.runs) == 0 {
		return nil
	}
	return n.runs[len(n.runs)-1]
}

func (n *Node) process() *process {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.latest()
}

// Running reports whether the node has a process, paused or not.
func (n *Node) Running() bool { return n.process().running() }

// Awake reports whether the node is running and not paused.
func (n *Node) Awake() bool {
	p := n.process()
	return p.running() && !p.paused.Load()
}

// PID is the id of the node's process, or 0 if it has none.
func (n *Node) PID() int {
	if p := n.process(); p.running() {
		return p.cmd.Process.Pid
	}
	return 0
}

// Kill is `kill -9`. It returns once the process is gone.
func (n *Node) Kill() {
	if p := n.process(); p.running() {
		p.foreseen.Store(true)
		p.signal(syscall.SIGKILL)
		<-p.done
	}
	n.clients.disconnect()
}

// Stop sends SIGTERM, and waits as Wait does.
func (n *Node) Stop(ctx context.Context) error {
	if p := n.process(); p.running() {
		p.signal(syscall.SIGTERM)
		n.Resume()
	}
	return n.Wait(ctx)
}

// Wait waits for the process to end. An exit status other than 0 is an *exec.ExitError.
func (n *Node) Wait(ctx context.Context) error {
	p := n.process()
	if p == nil {
		return fmt.Errorf("%s was never started", n.ID)
	}
	p.foreseen.Store(true)
	select {
	case <-p.done:
		n.clients.disconnect()
		return p.err
	case <-ctx.Done():
		return fmt.Errorf("%s is still running: %w", n.ID, ctx.Err())
	}
}

// Pause freezes the process.
func (n *Node) Pause() { n.setPaused(true, syscall.SIGSTOP) }

// Resume ends a Pause.
func (n *Node) Resume() { n.setPaused(false, syscall.SIGCONT) }

func (n *Node) setPaused(paused bool, signal os.Signal) {
	if p := n.process(); p.running() {
		p.paused.Store(paused)
		p.signal(signal)
	}
}

// Wipe kills the node and deletes its data folder.
func (n *Node) Wipe() error {
	n.Kill()
	return os.RemoveAll(n.Dir)
}

// LogPath is the file that gets the output of all runs.
func (n *Node) LogPath() string { return n.Dir + ".log" }

// Log returns that file's content.
func (n *Node) Log() string {
	text, _ := os.ReadFile(n.LogPath()) // a node that never ran has none
	return string(text)
}

var crash = regexp.MustCompile(`(?m)WARNING: DATA RACE|^panic: |^fatal error: |level=ERROR.*\bpanic|"level":"ERROR".*\bpanic`)

func (n *Node) trouble() (err error) {
	log := n.Log()
	if at := crash.FindStringIndex(log); at != nil {
		err = fmt.Errorf("%s raced or panicked:\n%s", n.ID, log[at[0]:min(len(log), at[0]+8<<10)])
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, p := range n.runs {
		if !p.foreseen.Load() {
			err = errors.Join(err, fmt.Errorf("%s ended by itself (%s)", n.ID, p.cmd.ProcessState))
		}
	}
	return err
}
