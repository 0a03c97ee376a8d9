package main

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"genie/app/cli"
	"genie/app/config"
	"genie/app/worker"
	"genie/eval"
	"genie/internal/fault"
	"genie/internal/printable"
	"genie/threads"
)

type evalFlags struct {
	launch, apply, thread string
	memory                config.Size
	timeout               config.Duration
	noCache               bool
}

func evalCommand(app *cli.App) *cobra.Command {
	var f evalFlags
	cmd := &cobra.Command{
		Use:   "eval {SOURCE#ATTR | --request FILE}",
		Short: "Evaluate an attribute of a flake",
		Long: `Evaluate an attribute of a flake, in a sandbox with memory, time and network limits.

SOURCE is a directory, owner/repo, github:owner/repo[/ref] or the https URL of a
git repository. The attribute "checks" runs nix flake check --no-build.`,
		Example: `  genie-worker eval .#lib.version
  genie-worker eval numtide/flake-utils#lib --apply builtins.attrNames
  genie-worker eval --request launch.json`,
		Args: func(_ *cobra.Command, args []string) error {
			describesRequest := len(args) > 0 || f.apply != "" || f.thread != ""
			if f.launch != "" && describesRequest {
				return errors.New("a launch carries its own source, apply and thread; give none beside --request")
			}
			if f.launch == "" && len(args) != 1 {
				return errors.New("give one SOURCE#ATTR, or --request FILE")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			// By default the first collection comes while the sandbox is starting, and takes a core from it.
			// docs/performance.md has the measurement.
			debug.SetGCPercent(250)
			req, err := f.request(args)
			if err != nil {
				return err
			}
			app.JSON = app.JSON || f.launch != ""
			return withWorker(cmd.Context(), app, func(w *worker.Worker) error {
				report, err := w.Eval.Evaluate(cmd.Context(), req)
				if err != nil {
					return err
				}
				return printReport(app, report)
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.launch, "request", "",
		"read a JSON launch from `FILE` (- for stdin) and print the report as JSON")
	flags.StringVar(&f.apply, "apply", "", "apply the function `EXPR` to the value")
	flags.StringVar(&f.thread, "thread", "", "take a turn in the thread `ID`, and use its cache")
	flags.Var(&f.memory, "memory", "the memory limit (default eval.memoryMax)")
	flags.Var(&f.timeout, "timeout", "the time limit (default eval.timeout)")
	flags.BoolVar(&f.noCache, "no-cache", false, "never answer from an earlier result")
	return cmd
}

func (f evalFlags) request(args []string) (req eval.Request, err error) {
	if f.launch != "" {
		req, err = readLaunch(f.launch)
	} else {
		// The owner's own words do not lower a thread's tier, but the flake is still a stranger's.
		req = eval.Request{Apply: f.apply, Thread: f.thread, SenderTier: threads.Trusted}
		req.Source, req.Attr, err = eval.ParseTarget(args[0])
	}
	if err != nil {
		return eval.Request{}, err
	}
	req.MemoryMax = f.memory.Bytes
	req.Timeout = f.timeout.Value
	req.NoCache = f.noCache
	return req, nil
}

func readLaunch(file string) (eval.Request, error) {
	in, err := cli.OpenInput(file)
	if err != nil {
		return eval.Request{}, err
	}
	defer in.Close()
	return eval.ReadLaunch(in)
}

func printReport(app *cli.App, r eval.Report) error {
	failed := r.Result.Exit != 0
	if !app.JSON {
		sayWarnings(app, r)
	}
	if err := cli.Print(app, r, func(r eval.Report) string { return r.Stdout }); err != nil {
		return err
	}
	incomplete := r.Stdout == "" || strings.Contains(r.Stdout, "«error: ")
	if !app.JSON && (failed || incomplete) {
		app.Sayf("%s", explain(r))
	}
	switch {
	case r.Result.LimitHit != eval.None:
		return cli.Exit(fault.Limit)
	case failed:
		return cli.Exit(fault.Refused)
	}
	return nil
}

// sayWarnings passes on Nix's stderr, then adds the worker's own warnings.
func sayWarnings(app *cli.App, r eval.Report) {
	if r.Stderr != "" {
		app.Sayf("%s", strings.TrimSuffix(r.Stderr, "\n"))
	}
	if len(r.NotEnforced) > 0 {
		app.Sayf("genie-worker: baseline isolation; not enforced: %s", strings.Join(r.NotEnforced, ", "))
	}
	if r.StdoutDropped > 0 {
		dropped := humanize.IBytes(uint64(r.StdoutDropped))
		app.Sayf("genie-worker: the value is too long; its first %s are left out", dropped)
	}
}

var remedies = map[eval.Verdict]string{
	eval.OOM:     "to allow more, give --memory or raise eval.memoryMax",
	eval.Timeout: "to allow more, give --timeout or raise eval.timeout",
	eval.Egress:  "to allow a host, add it to egress.allow",
}

func explain(r eval.Report) string {
	text := r.Finding
	if r.Result.LimitHit != eval.None {
		text = fmt.Sprintf("%s: %s", r.Result.LimitHit, text)
	}
	for _, u := range r.Unprepared {
		if u.Detail != "" && r.Result.Exit != 0 {
			text += "\n  " + printable.Line(fmt.Sprintf("input %q: %s", u.Input, u.Detail))
		}
	}
	if remedy, ok := remedies[r.Result.LimitHit]; ok {
		text += "\n  " + remedy
	}
	return text
}
