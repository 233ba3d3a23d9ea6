package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/morrow/morrow/cmd/internal/nodecmd"
)

func TestDeploymentsGiveOnlySettingsThatANodeTakes(t *testing.T) {
	argument := regexp.MustCompile(`(?m)^\s*- (--\S+)$`)
	// MORROW_SERVER and MORROW_STATE_DIR are the command line's.
	variable := regexp.MustCompile(`MORROW_([A-Z_]+)(?:=|, value: )([^\s}]+)`)
	for _, path := range []string{"Dockerfile", "deploy/compose.yaml", "deploy/kubernetes/morrow.yaml", "deploy/systemd/morrow.env", "deploy/systemd/morrow.service"} {
		content, err := os.ReadFile("../../" + path)
		if err != nil {
			t.Fatal(err)
		}
		var args []string
		for _, match := range argument.FindAllStringSubmatch(string(content), -1) {
			args = append(args, match[1])
		}
		for _, match := range variable.FindAllStringSubmatch(string(content), -1) {
			if name := match[1]; name != "SERVER" && name != "STATE_DIR" {
				args = append(args, "--"+strings.ToLower(strings.ReplaceAll(name, "_", "-"))+"="+match[2])
			}
		}
		if _, err := nodecmd.Parser().Parse(args); err != nil || len(args) == 0 {
			t.Errorf("%s gives %q: %v", path, args, err)
		}
		restarts := strings.HasSuffix(path, ".yaml") || strings.HasSuffix(path, ".service")
		if restarts && !regexp.MustCompile(`--when-removed=(wait|rejoin)`).MatchString(strings.Join(args, " ")) {
			t.Errorf("%s would restart a removed node for ever", path)
		}
	}
}

// scripts/kubernetes.sh shows what these do.
func TestTheManifestRollsOutByHandAndHasAFolderToWriteIn(t *testing.T) {
	manifest, err := os.ReadFile("../../deploy/kubernetes/morrow.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{`updateStrategy:\s+type: OnDelete`, `name: tmp, mountPath: /tmp}`, `name: tmp\s+emptyDir:`} {
		if !regexp.MustCompile(want).Match(manifest) {
			t.Errorf("the manifest lacks %s", want)
		}
	}
}

func TestGoInstallNamesTheServerMorrowNode(t *testing.T) {
	list := exec.CommandContext(t.Context(), "go", "list", "-f", "{{.Target}}", "../morrow-node")
	list.Env = append(os.Environ(), "GOBIN=/installed")
	if target, err := list.Output(); err != nil || string(target) != "/installed/morrow-node\n" {
		t.Errorf("it would install %q: %v", target, err)
	}
}

// systemd takes an end by SIGHUP, SIGINT, SIGTERM or SIGPIPE for a clean one, which on-failure does not restart.
func TestSystemdRestartsANodeHoweverItEnds(t *testing.T) {
	unit, err := os.ReadFile("../../deploy/systemd/morrow.service")
	if err != nil || !strings.Contains(string(unit), "\nRestart=always\n") {
		t.Errorf("the unit lacks Restart=always: %v", err)
	}
}
