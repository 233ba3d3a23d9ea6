package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/morrow/morrow/bench/internal/load"
	"github.com/morrow/morrow/bench/internal/scenario"
	"github.com/morrow/morrow/bench/internal/system"
)

const (
	allScenarios = "schedule,drain,single,unary,sqs,push,lateness,burst,keys,subscriptions,topics,release,retention,series,history,groups,idle,shipping,scale,ahead,cold,billion"
	allSystems   = "morrow1,redis,morrow3,postgres,nats"
	readmeChart  = "chart.svg"
)

type flags struct {
	Quick   bool     `help:"One smaller round of schedule, drain, single, unary and lateness, on Morrow and Redis."`
	Only    []string `help:"Scenarios to run, of ${enum} (default: all but cold and billion)." enum:"${scenarios}" placeholder:"NAME"`
	Skip    []string `help:"Scenarios to leave out." enum:"${scenarios}" placeholder:"NAME"`
	Systems []string `help:"Systems to run, of ${enum} (default: all)." enum:"${systems}" placeholder:"NAME"`
	Rounds  int      `help:"Turns of each system in schedule, drain, single and unary, and repeats of a lateness stream (default: 3)." placeholder:"N"`

	Scale   float64 `help:"Multiply every count of messages and length of time by this." default:"1"`
	Pending int64   `help:"The backlog of scale and ahead." default:"100000000"`
	Payload int     `help:"Bytes in a payload." default:"100"`
	Dir     string  `help:"Where the servers keep their data. It must be on a real disk, or syncs cost nothing." default:"${temp}" type:"existingdir"`
	Node    string  `help:"Run this binary in place of a new build of cmd/node." type:"existingfile" placeholder:"FILE"`
	GRPC    bool    `help:"Make the calls that do not use the Go client by gRPC, in place of the Connect protocol over HTTP/1.1." name:"grpc"`
	Step    bool    `help:"Before each step, freeze the nodes and wait for a line of input."`

	JSON    bool   `help:"Print one JSON object in place of a table." name:"json"`
	Profile string `help:"Write the leader's CPU and heap profiles of each measured phase here. This slows it a little." placeholder:"DIR"`
	Results string `help:"Merge the results into this JSON file after each scenario." placeholder:"FILE"`
	Report  bool   `help:"Run nothing, and show what --results holds."`
	Chart   string `help:"Draw what is shown as SVG (default for a run that is not narrowed or scaled: chart.svg)." placeholder:"FILE"`

	ServeNATS string `hidden:"" name:"serve-nats"`
}

// Validate is called by kong.
func (f *flags) Validate() error {
	switch {
	case f.Rounds < 0 || f.Scale <= 0 || f.Pending <= 0:
		return errors.New("--rounds, --scale and --pending must be positive")
	case f.Payload < load.SerialSize:
		return fmt.Errorf("--payload must be at least %d, to hold a serial number", load.SerialSize)
	case f.Report && f.Results == "":
		return errors.New("--report needs --results")
	}
	return nil
}

// complete fills in the defaults that depend on other flags.
func (f *flags) complete() {
	scenarios, systems, rounds := strings.Split(allScenarios, ","), strings.Split(allSystems, ","), 3
	if f.Quick {
		scenarios, systems, rounds = []string{"schedule", "drain", "single", "unary", "lateness"}, []string{system.Morrow1, system.Redis, system.Morrow3}, 1
	} else if len(f.Only)+len(f.Systems) == 0 && f.Scale == 1 && !f.Report {
		f.Chart = cmp.Or(f.Chart, readmeChart)
	}
	if len(f.Only) == 0 {
		f.Only = slices.DeleteFunc(scenarios, func(name string) bool { return name == "cold" || name == "billion" })
	}
	f.Only = slices.DeleteFunc(f.Only, func(name string) bool { return slices.Contains(f.Skip, name) })
	if len(f.Systems) == 0 {
		f.Systems = systems
	}
	// A peer need not be installed for scenarios that do not run it.
	if !slices.ContainsFunc(f.Only, func(name string) bool { return name == "schedule" || name == "drain" || name == "single" }) {
		f.Systems = slices.DeleteFunc(f.Systems, func(name string) bool { return name != system.Morrow1 && name != system.Morrow3 })
	}
	f.Rounds = cmp.Or(f.Rounds, rounds)
}

func (f *flags) sizes() scenario.Sizes {
	if f.Quick {
		return scenario.Sizes{Scheduled: 2_000_000, Drained: 1_000_000}
	}
	// These fill 72 buckets at the default settings, where merges begin after 64.
	return scenario.Sizes{Scheduled: 3_600_000, Drained: 3_600_000}
}
