package main

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/morrow/morrow/client/morrowtest"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"morrow": main})
}

// Each script has a node of its own.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			server, err := morrowtest.Start()
			if err != nil {
				return err
			}
			env.Defer(func() { _ = server.Close() })
			env.Setenv("MORROW_SERVER", server.Address)
			env.Setenv("MORROW_STATE_DIR", env.WorkDir+"/state")
			// The race detector otherwise holds each command up for a second at its end.
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "capture": capture, "unescape": unescape, "deaf": deaf, "flaky": flaky,
		},
	})
}

// exits STATUS PROGRAM ARGS...
func exits(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		exit, ok := errors.AsType[*exec.ExitError](err)
		if !ok {
			ts.Check(err)
		}
		status = exit.ExitCode()
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// capture VARIABLE PATTERN keeps the pattern's group from the last output, or else from the last error output.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout") + ts.ReadFile("stderr"))
	if match == nil {
		ts.Fatalf("no match for %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}

// unescape NAME TEXT makes both a file and a variable of text with Go's escapes.
func unescape(ts *testscript.TestScript, _ bool, args []string) {
	text, err := strconv.Unquote(`"` + args[1] + `"`)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o600))
	if !strings.ContainsRune(text, 0) {
		ts.Setenv(args[0], text)
	}
}

// deaf VARIABLE names an address that hangs up on everyone.
func deaf(ts *testscript.TestScript, _ bool, args []string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	ts.Defer(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	ts.Setenv(args[0], listener.Addr().String())
}

// flaky VARIABLE STEP... names an address in front of the node. Each call takes a step: down,
// pass, or lose for one whose answer is lost. Calls after the last are refused as unauthenticated.
func flaky(ts *testscript.TestScript, _ bool, args []string) {
	node := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: ts.Getenv("MORROW_SERVER")})
	var calls atomic.Int64
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch step := int(calls.Add(1)); {
		case step >= len(args):
			w.WriteHeader(http.StatusUnauthorized)
		case args[step] == "pass":
			node.ServeHTTP(w, r)
		case args[step] == "lose":
			node.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		default:
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	front.Config.Protocols = new(http.Protocols)
	front.Config.Protocols.SetUnencryptedHTTP2(true)
	front.Start()
	ts.Defer(front.Close)
	ts.Setenv(args[0], front.Listener.Addr().String())
}
