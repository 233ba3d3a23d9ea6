package testcluster

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCloseReportsANodeThatRacedPanickedOrEndedByItself(t *testing.T) {
	for script, want := range map[string]string{
		`echo fine; exec sleep 600`:                                   "",
		`echo "WARNING: DATA RACE"; exec sleep 600`:                   "raced or panicked",
		`echo 'level=ERROR msg="panic in a handler"'; exec sleep 600`: "raced or panicked",
		`echo giving up; exit 3`:                                      "ended by itself (exit status 3)",
	} {
		binary := filepath.Join(t.TempDir(), "node")
		if err := os.WriteFile(binary, []byte("#!/bin/sh\n"+script), 0o700); err != nil {
			t.Fatal(err)
		}
		c, err := Prepare(Options{Binary: binary})
		if err != nil {
			t.Fatal(err)
		}
		n := c.Node("n1")
		if err := n.Start(); err != nil {
			t.Fatal(err)
		}
		(&Test{c, t}).Eventually(func(context.Context) error {
			if n.Log() == "" || n.Running() == strings.Contains(script, "exit") {
				return errors.New("the script has not run")
			}
			return nil
		})
		if err := c.Close(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", script, err, want)
		}
	}
}

func TestPortsStayReservedWhileNoNodeListens(t *testing.T) {
	p, err := reservePorts()
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	if _, err := tryPorts(p.Addr().(*net.TCPAddr).Port - portsPerNode); err == nil {
		t.Error("the same ports were handed out twice")
	}
}
