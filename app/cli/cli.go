// Package cli is what the programs' command lines have in common: the global
// flags, signals, the progress line and the exit status.
//
// Like all of app, it is the programs' own and is not offered as a library.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"genie/app/config"
	"genie/internal/fault"
	"genie/internal/printable"
	"genie/internal/progress"
	"genie/quotas/statedb"
)

// App is one run of a program.
type App struct {
	Config   config.Config
	StateDir string
	JSON     bool

	line *progress.Line
	// running is set once the command line has been accepted.
	running bool
}

// Exit is an error that only sets the exit status, because the command has said all there is to say.
type Exit fault.Kind

func (e Exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// extras are commands that a build tag adds.
var extras []*cobra.Command

// signalledStatus plus a signal's number is the exit status that shells give to a process that it ended.
const signalledStatus = 128

// Main runs the program whose commands newProgram builds, and returns its exit status.
func Main(newProgram func(*App) *cobra.Command) int {
	app := &App{line: progress.NewLine(os.Stderr)}
	cmd := newProgram(app)
	app.addGlobals(cmd)

	ctx, cancel := context.WithCancel(progress.With(context.Background(), app.line.Show))
	defer cancel()
	caught := cancelOnSignal(cancel)

	ran, err := cmd.ExecuteContextC(ctx)
	app.line.Clear()
	if exit, ok := errors.AsType[Exit](err); ok {
		return int(exit)
	}
	switch {
	case err == nil:
		return 0
	case len(caught) > 0:
		app.Sayf("%s: interrupted", cmd.Name())
		return signalledStatus + int(<-caught)
	case !app.running:
		app.Sayf("%s: %v\nRun '%s --help' for usage.", cmd.Name(), err, ran.CommandPath())
		return int(fault.BadRequest)
	}
	app.Sayf("%s: %v", cmd.Name(), statedb.Explain(err))
	return int(fault.KindOf(err))
}

// cancelOnSignal calls cancel at the first signal to stop. By then the signal is in the channel that it returns.
func cancelOnSignal(cancel context.CancelFunc) <-chan syscall.Signal {
	signals := make(chan os.Signal, 1)
	caught := make(chan syscall.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		number, _ := (<-signals).(syscall.Signal)
		// A second signal ends the process at once; the next start tidies up.
		signal.Stop(signals)
		caught <- number
		cancel()
	}()
	return caught
}

func (a *App) addGlobals(cmd *cobra.Command) {
	var configFile string
	flags := cmd.PersistentFlags()
	flags.StringVar(&configFile, "config", "", "the settings `FILE` (default $GENIE_CONFIG, or none)")
	flags.StringVar(&a.StateDir, "state", "", "the state `DIR` (default $GENIE_STATE_DIR, or $XDG_STATE_HOME/genie)")
	flags.BoolVar(&a.JSON, "json", false, "print the result as JSON")
	cmd.SilenceErrors = true
	cmd.SilenceUsage = true
	cmd.Version = Version
	cmd.SetVersionTemplate(versionLine())
	cmd.AddCommand(extras...)
	cmd.PersistentPreRunE = func(*cobra.Command, []string) error {
		a.running = true
		return a.loadSettings(configFile)
	}
}

// loadSettings sets Config and StateDir from the flags, or else the environment, or else the defaults.
func (a *App) loadSettings(configFile string) (err error) {
	a.Config, err = config.Load(cmp.Or(configFile, os.Getenv("GENIE_CONFIG")))
	if err != nil {
		return err
	}
	a.StateDir = cmp.Or(a.StateDir, os.Getenv("GENIE_STATE_DIR"))
	if a.StateDir == "" {
		a.StateDir, err = config.DefaultStateDir()
	}
	return err
}

// Group returns a command that only holds others. Without one of them it is a usage error.
func Group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: short,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return cobra.NoArgs(cmd, args)
			}
			cmd.SetOut(os.Stderr)
			if err := cmd.Help(); err != nil {
				return err
			}
			return Exit(fault.BadRequest)
		},
		// Cobra checks Args only for a command that it can run.
		Run: func(*cobra.Command, []string) {},
	}
	cmd.AddCommand(commands...)
	return cmd
}

// Sayf writes a message to stderr, made safe for a terminal.
func (a *App) Sayf(format string, args ...any) {
	fmt.Fprintln(a.Stderr(), printable.Text(fmt.Sprintf(format, args...)))
}

// Stdout is for results. It clears the progress line.
func (a *App) Stdout() io.Writer {
	a.line.Clear()
	return os.Stdout
}

// Stderr is for messages. It clears the progress line.
func (a *App) Stderr() io.Writer {
	a.line.Clear()
	return os.Stderr
}

// Print writes a result: as JSON with --json, and otherwise as text gives it, made safe for a terminal.
func Print[T any](a *App, result T, text func(T) string) error {
	if a.JSON {
		return printable.JSON(a.Stdout(), result)
	}
	_, err := io.WriteString(a.Stdout(), printable.Text(text(result)))
	return err
}

// OpenInput opens a file named on the command line, where "-" is stdin.
func OpenInput(name string) (io.ReadCloser, error) {
	if name == "-" {
		return io.NopCloser(os.Stdin), nil
	}
	f, err := os.Open(name)
	return f, fault.BadRequest.Wrap(err)
}

// Table lines up tab-separated rows.
func Table(rows ...string) string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(w, row)
	}
	_ = w.Flush() // a Builder cannot fail
	return b.String()
}

// Warn tells of something that did not stop the command.
func (a *App) Warn(err error) { a.Sayf("warning: %v", err) }
