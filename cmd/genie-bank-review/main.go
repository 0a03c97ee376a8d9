// Command genie-bank-review is the owner's command. It alone can admit a memory to the bank.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"genie/app/cli"
	"genie/app/config"
	"genie/app/memory"
	"genie/bank/hindsight"
	"genie/internal/fault"
	"genie/internal/textfile"
	"genie/review/admit"
)

func main() { os.Exit(cli.Main(root)) }

// desk is one run of the program: its flags, and what they lead to.
type desk struct {
	*cli.App
	keyFile, queueDir, tokenFile, operator string
	endpoint                               config.Endpoint

	owner admit.Owner
	index *admit.Index // nil without Hindsight
}

func root(app *cli.App) *cobra.Command {
	d := &desk{App: app}
	cmd := &cobra.Command{
		Use: "genie-bank-review", Short: "Review the memories that Genie proposes", Args: cobra.NoArgs,
		Long: `Review the memories that Genie proposes. With no command, on a terminal, it walks
through the queue one entry at a time.`,
		RunE: d.run(signs, d.walk),
	}
	cmd.AddCommand(d.initCommand(), d.listCommand(), d.showCommand(), d.approveCommand(), d.rejectCommand(), d.revokeCommand(),
		d.exportCommand(), d.verifyCommand(), d.repairCommand(), d.rekeyCommand(), d.syncCommand())
	flags := cmd.PersistentFlags()
	flags.StringVar(&d.keyFile, "key-file", "", "the signing key's `FILE` (default bank.keyFile, or $XDG_CONFIG_HOME/genie/bank.key)")
	flags.StringVar(&d.queueDir, "queue-dir", "", "the queue's `DIR` (default bank.queueDir, or queue in the state directory)")
	flags.Var(&d.endpoint, "endpoint", "the Hindsight server (default bank.hindsight.endpoint)")
	flags.StringVar(&d.tokenFile, "write-token-file", "", "the `FILE` with Hindsight's write token")
	flags.StringVar(&d.operator, "operator", "", "the `NAME` to record (default your login name)")
	return cmd
}

// need is what a command wants of the key.
type need int

const (
	noKey need = iota
	reads      // the key decides what is believed, if it is there
	signs
)

func (d *desk) run(n need, f func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := d.setUp(n); err != nil {
			return err
		}
		return f(cmd.Context(), args)
	}
}

func (d *desk) setUp(n need) error {
	d.Config.Bank.QueueDir = cmp.Or(d.queueDir, d.Config.Bank.QueueDir)
	m := memory.Inbox(d.Config, d.StateDir, d.Warn)
	// The worker's mark is the worker's to write.
	m.Bank.MarkFile = ""
	d.owner = admit.Owner{Bank: m.Bank, Queue: m.Queue, Screen: m.Screen, Operator: cmp.Or(d.operator, loginName())}
	if d.keyFile == "" {
		usual, err := d.Config.KeyFile()
		if err != nil && n == reads {
			return d.setUpIndex()
		} else if err != nil {
			return fault.BadRequest.Errorf("%w; give --key-file", err)
		}
		d.keyFile = usual
		// The worker's user, who shares the settings, may look without the key.
		if _, err := os.Stat(d.keyFile); n == reads && (errors.Is(err, os.ErrNotExist) || errors.Is(err, os.ErrPermission)) {
			n = noKey
		}
	}
	if n != noKey {
		if err := cmp.Or(d.checkKeyPlace(d.keyFile), d.owner.UseKey(d.keyFile)); err != nil {
			return err
		}
	}
	return d.setUpIndex()
}

func (d *desk) setUpIndex() error {
	server := &d.Config.Bank.Hindsight
	if server.Endpoint = cmp.Or(d.endpoint, server.Endpoint); server.Endpoint.URL == "" {
		if d.tokenFile != "" {
			return fault.BadRequest.Errorf("--write-token-file needs --endpoint, or bank.hindsight.endpoint")
		}
		return nil
	}
	token, err := textfile.ReadToken(d.tokenFile)
	if err == nil && token != "" {
		err = admit.CheckPrivate(d.tokenFile)
	}
	if err != nil {
		return fault.BadRequest.Errorf("--write-token-file: %w", err)
	}
	d.index = &admit.Index{Bank: d.owner.Bank, Server: hindsight.Client{Endpoint: server.Endpoint.URL, Bank: server.Bank, Token: token}}
	return nil
}

func loginName() string {
	if u, err := user.Current(); err == nil {
		return cmp.Or(os.Getenv("SUDO_USER"), u.Username)
	}
	return fmt.Sprint("uid ", os.Getuid())
}

func (d *desk) checkKeyPlace(keyFile string) error {
	for _, dir := range []string{d.StateDir, d.owner.Bank.Dir, d.owner.Queue.Dir} {
		if strings.HasPrefix(resolve(keyFile), resolve(dir)+"/") {
			return fault.BadRequest.Errorf("the key %s must not be under %s, which the worker uses; give another --key-file", keyFile, dir)
		}
	}
	return nil
}

// resolve follows the links in as much of a path as exists.
func resolve(path string) string {
	path, _ = filepath.Abs(path) // without a working directory, opening it fails too
	if resolved, err := filepath.EvalSymlinks(path); err == nil || path == "" {
		return resolved
	}
	return filepath.Join(resolve(filepath.Dir(path)), filepath.Base(path))
}
