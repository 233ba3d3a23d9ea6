package main

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/morrow/morrow/cmd/morrow/internal/terminal"
)

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

type confirmFlag struct {
	Yes bool `short:"y" help:"Do not ask first."`
}

// confirm asks whether to do something. With no terminal to ask at, the answer is no.
func (f confirmFlag) confirm(s *session, format string, args ...any) error {
	if f.Yes {
		return nil
	}
	action := fmt.Sprintf(format, args...)
	if !isTerminal(os.Stdin) {
		return misuse("this would %s: give --yes to go ahead", action)
	}
	fmt.Fprintf(os.Stderr, "Really %s? [y/N] ", terminal.Line(action))
	input, err := s.open("-")
	if err != nil {
		return err
	}
	defer input.Close()
	answer, _ := bufio.NewReader(input).ReadString('\n') // no answer is no
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return fail(exitFailed, "nothing was changed")
	}
	return nil
}

// progress shows only on a terminal, and leaves no trace once it is finished. A total of -1 is unknown.
func progress(label string, total int64, options ...progressbar.Option) *progressbar.ProgressBar {
	if total <= 0 {
		total = -1
	}
	return progressbar.NewOptions64(total, append(options,
		progressbar.OptionSetVisibility(isTerminal(os.Stderr)),
		progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionSetDescription(label),
		progressbar.OptionSetWidth(25),
		progressbar.OptionShowCount(),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(0),
		progressbar.OptionClearOnFinish(),
	)...)
}
