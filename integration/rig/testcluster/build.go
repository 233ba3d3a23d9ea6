package testcluster

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/gofrs/flock"
)

const module = "github.com/morrow/morrow"

// Build returns the path of cmd/node, built once for this process: with the tag
// `faults`, and with the race detector if this program has it.
func Build() (string, error) { return built() }

// BuildPlain is Build without the race detector, which multiplies a node's memory.
func BuildPlain() (string, error) { return builtPlain() }

var (
	builtPlain = sync.OnceValues(func() (string, error) { return build(false) })
	built      = sync.OnceValues(func() (string, error) {
		if hasRaceDetector() {
			return build(true)
		}
		return builtPlain()
	})
)

func build(detectRaces bool) (string, error) {
	source, err := sourceFolder()
	if err != nil {
		return "", err
	}
	race := fmt.Sprint("-race=", detectRaces)
	// The Go tool does not link again if the binary in this folder is current.
	dir, lock, err := lockBuildFolder(source + race)
	if err != nil {
		return "", err
	}
	defer lock.Close()

	latest := filepath.Join(dir, "morrow-node")
	if _, err := runTool(source, "go", "build", race, "-tags=faults", "-buildvcs=false", "-o", latest, "./cmd/node"); err != nil {
		return "", err
	}
	// A link of its own keeps this process on one binary when another builds a newer one.
	sweep(latest)
	own := latest + "." + strconv.Itoa(os.Getpid())
	return own, os.Link(latest, own)
}

func sourceFolder() (string, error) {
	return runTool("", "go", "list", "-m", "-f", "{{.Dir}}", module)
}

// lockBuildFolder gives the folder that all processes use for one kind of build.
func lockBuildFolder(kind string) (dir string, lock *flock.Flock, err error) {
	dir = filepath.Join(os.TempDir(), fmt.Sprintf("morrow-build-%d-%.8x", os.Getuid(), sha256.Sum256([]byte(kind))))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", nil, err
	}
	lock = flock.New(filepath.Join(dir, "lock"))
	return dir, lock, lock.Lock()
}

// sweep removes the links of processes that have ended.
func sweep(binary string) {
	links, _ := filepath.Glob(binary + ".*")
	for _, link := range links {
		pid, err := strconv.Atoi(strings.TrimPrefix(link, binary+"."))
		if err == nil && (pid == os.Getpid() || errors.Is(syscall.Kill(pid, 0), syscall.ESRCH)) {
			os.Remove(link)
		}
	}
}

func hasRaceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func runTool(dir, tool string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command(tool, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
