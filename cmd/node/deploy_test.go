package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

func TestDeploymentsGiveOnlySettingsThatANodeTakes(t *testing.T) {
	argument := regexp.MustCompile(`(?m)^\s*- (--\S+)$`)
	// MORROW_SERVER and MORROW_STATE_DIR are the command line's.
	variable := regexp.MustCompile(`MORROW_([A-Z_]+)=(\S+)`)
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
		if _, err := kong.Must(new(commandLine)).Parse(args); err != nil || len(args) == 0 {
			t.Errorf("%s gives %q: %v", path, args, err)
		}
	}
}
