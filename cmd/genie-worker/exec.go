package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"genie/app/agent"
	"genie/app/cli"
	"genie/app/config"
	"genie/app/worker"
)

func execCommand(app *cli.App) *cobra.Command {
	return confined(app, &cobra.Command{
		Use: "exec [flags] -- COMMAND...", Short: "Run any command under the limits and the egress policy",
		Long: `Run any command under an evaluation's limits and egress policy.

It sees the host's installed programs, and can write one directory. Its stdio and
exit status pass through; if a limit ends it, the status is 3.`,
		Example: `  genie-worker exec --dir ./work -- make test
  genie-worker exec --read /opt/tools --env TOKEN --timeout 10m -- ./check.sh`,
	}, func(ctx context.Context, w *worker.Worker, c agent.Command) (agent.Result, error) {
		return w.Host().Run(ctx, c)
	})
}

func gateCommand(app *cli.App) *cobra.Command {
	return confined(app, &cobra.Command{
		Use: "gate [flags] -- COMMAND...", Short: "Run codex app-server that way, and hold it to the operator's policy",
		Long: `Run an agent's runtime as exec does, and relay its JSON-RPC on stdio.

The runtime gets a configuration home of its own. The settings in [gate] replace
the backend's approval policy, sandbox and configuration on each thread and turn.`,
		Example: `  genie-worker gate --dir ./work -- codex app-server`,
	}, func(ctx context.Context, w *worker.Worker, c agent.Command) (agent.Result, error) {
		return w.Gate().Run(ctx, c)
	})
}

// runFunc runs a command in the sandbox.
type runFunc func(context.Context, *worker.Worker, agent.Command) (agent.Result, error)

// confined completes cmd with the flags and the behaviour that exec and gate share.
func confined(app *cli.App, cmd *cobra.Command, run runFunc) *cobra.Command {
	c := agent.Command{Stdout: os.Stdout, Stderr: os.Stderr}
	var memory config.Size
	var timeout config.Duration
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&c.Dir, "dir", "", "the one `DIR` that it can write (default the current one)")
	flags.StringArrayVar(&c.Read, "read", nil, "also let it read `PATH`; may be repeated")
	flags.StringArrayVar(&c.Env, "env", nil, "pass on the variable `NAME`, or set NAME=VALUE; may be repeated")
	flags.Var(&memory, "memory", "the memory limit (default eval.memoryMax)")
	flags.Var(&timeout, "timeout", "the time limit (default none)")
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return errors.New("give a command after --")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if c.Dir, err = agent.WorkDir(c.Dir); err != nil {
			return err
		}
		c.Argv = args
		c.Timeout = timeout.Value
		c.Stdin = stdin()
		release := holdTerminal()
		defer release()
		app.Config.Eval.MemoryMax = cmp.Or(memory, app.Config.Eval.MemoryMax)
		return withWorker(cmd.Context(), app, func(w *worker.Worker) error {
			result, err := run(agent.NewRun(cmd.Context()), w, c)
			for _, denial := range result.Denied {
				app.Sayf("genie-worker: %v", denial)
			}
			if err == nil && result.Exit != 0 {
				return cli.Exit(result.Exit)
			}
			return err
		})
	}
	return cmd
}

// holdTerminal keeps the worker, and so the timer and the proxy, alive for as long as the command.
// Ctrl-Z would stop the worker alone. release undoes the modes that a killed command left set.
func holdTerminal() (release func()) {
	// Not signal.Ignore, which the command would inherit.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTSTP, syscall.SIGPIPE)
	// Stdout, since in a pipeline the terminal's modes are another program's.
	fd := int(os.Stdout.Fd())
	before, err := term.GetState(fd)
	if err != nil {
		return func() {} // not a terminal
	}
	return func() {
		if after, err := term.GetState(fd); err == nil && *after != *before {
			_ = term.Restore(fd, before) // the terminal may have gone
		}
	}
}

// stdin sends a file through a pipe. Given the descriptor, a command could open the file again for writing.
func stdin() io.Reader {
	const stream = fs.ModeCharDevice | fs.ModeNamedPipe | fs.ModeSocket
	if info, err := os.Stdin.Stat(); err == nil && info.Mode()&stream != 0 {
		return os.Stdin
	}
	// os/exec makes a pipe for any reader that is not an *os.File.
	return io.MultiReader(os.Stdin)
}
