package testcluster

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// releaseCommit is the last release, from which an upgrade must work.
const releaseCommit = "c3dc3113e2bee337a27a9ce4d41921b85405f77d"

// ErrNoRelease means that the source has no history to build the release from.
var ErrNoRelease = errors.New("this copy of the source lacks the release's commit " + releaseCommit + "; a full clone has it")

// BuildRelease returns the path of a program of the last release's cmd folder, with the tag `faults` and
// without the race detector. It is built once, and kept for later runs.
func BuildRelease(program string) (string, error) {
	dir, lock, err := lockBuildFolder(releaseCommit)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	binary := filepath.Join(dir, program)
	if _, err := os.Stat(binary); err == nil {
		return binary, nil
	}
	source, err := sourceFolder()
	if err != nil {
		return "", err
	}
	if _, err := runTool(source, "git", "cat-file", "-e", releaseCommit); err != nil {
		return "", fmt.Errorf("%w (%w)", ErrNoRelease, err)
	}
	work, err := os.MkdirTemp(dir, "source-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(work)
	archive, built := filepath.Join(work, "source.tar"), filepath.Join(work, "built")
	if _, err := runTool(source, "git", "archive", "-o", archive, releaseCommit); err != nil {
		return "", err
	}
	if _, err := runTool(work, "tar", "-xf", archive); err != nil {
		return "", err
	}
	if _, err := runTool(work, "go", "build", "-race=false", "-tags=faults", "-buildvcs=false", "-o", built, "./cmd/"+program); err != nil {
		return "", err
	}
	return binary, os.Rename(built, binary)
}
