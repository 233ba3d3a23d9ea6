package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"connectrpc.com/connect"

	"github.com/morrow/morrow/client"
	"github.com/morrow/morrow/cmd/morrow/internal/importer"
	"github.com/morrow/morrow/cmd/morrow/internal/timerfile"
)

// Exit statuses. Scripts depend on them.
const (
	exitFailed      = 1
	exitInvalid     = 2
	exitNotFound    = 3
	exitConflict    = 4
	exitUnavailable = 5
	exitDenied      = 6
	exitInterrupted = 130
)

// failure is an error with an exit status of its own.
type failure struct {
	status int
	error
}

func fail(status int, format string, args ...any) error {
	return &failure{status, fmt.Errorf(format, args...)}
}

func misuse(format string, args ...any) error { return fail(exitInvalid, format, args...) }

func exitStatus(err error) int {
	if f, ok := errors.AsType[*failure](err); ok {
		return f.status
	}
	_, badFile := errors.AsType[*timerfile.Error](err)
	_, conflict := errors.AsType[*importer.Conflict](err)
	switch code := connect.CodeOf(err); {
	case errors.Is(err, context.Canceled):
		return exitInterrupted
	case errors.Is(err, client.ErrOutcomeUnknown) && code != connect.CodeAborted:
		return exitUnavailable // the last try's refusal would claim that nothing was changed
	case badFile, code == connect.CodeInvalidArgument:
		return exitInvalid
	case code == connect.CodeNotFound:
		return exitNotFound
	case conflict, code == connect.CodeFailedPrecondition, errors.Is(err, client.ErrQuotaExceeded):
		return exitConflict
	case code == connect.CodeUnavailable, code == connect.CodeDeadlineExceeded:
		return exitUnavailable
	case code == connect.CodeUnauthenticated, code == connect.CodePermissionDenied:
		return exitDenied
	}
	return exitFailed
}

// explain adds what to do about an error.
func (f *connectionFlags) explain(err error) string {
	switch {
	case errors.Is(err, context.Canceled):
		return strings.Replace(err.Error(), context.Canceled.Error(), "interrupted", 1)
	case errors.Is(err, client.ErrUnreachable):
		return err.Error() + "; start morrow-node, or name a running one with --server HOST:PORT or MORROW_SERVER, and --tls-ca if it uses TLS"
	case errors.Is(err, client.ErrUnauthenticated):
		return err.Error() + "; give a token with MORROW_TOKEN or --token"
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Sprintf("%v; --timeout allows more than %v", err, f.Timeout.length())
	}
	return err.Error()
}
