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
	"genie/app/desk"
	"genie/app/memory"
	"genie/bank/hindsight"
	"genie/internal/fault"
	"genie/internal/textfile"
	"genie/review/admit"
)

func main() { os.Exit(cli.Main(programCommand)) }

// program is one run of genie-bank-review: its flags, and what they lead to.
type program struct {
	*cli.App
	keyFile, queueDir, tokenFile, operator string
	endpoint                               config.Endpoint

	owner admit.Owner
	index *admit.Index // nil without Hindsight
}

func programCommand(app *cli.App) *cobra.Command {
	p := &program{App: app}
	cmd := &cobra.Command{
		Use: "genie-bank-review", Short: "Review the memories that Genie proposes", Args: cobra.NoArgs,
		Long: `Review the memories that Genie proposes. With no command, on a terminal, it walks
through the queue one entry at a time; press ? there for the keys.`,
		RunE: p.run(signs, func(ctx context.Context, _ []string) error {
			return desk.Walk(ctx, app, p.owner, p.index)
		}),
	}
	cmd.AddCommand(
		p.initCommand(), p.listCommand(), p.showCommand(), p.approveCommand(), p.rejectCommand(), p.revokeCommand(),
		p.exportCommand(), p.verifyCommand(), p.repairCommand(), p.rekeyCommand(), p.syncCommand(),
		p.historyCommand(), p.digestCommand())
	flags := cmd.PersistentFlags()
	flags.StringVar(&p.keyFile, "key-file", "",
		"the signing key's `FILE` (default bank.keyFile, or $XDG_CONFIG_HOME/genie/bank.key)")
	flags.StringVar(&p.queueDir, "queue-dir", "",
		"the queue's `DIR` (default $GENIE_REVIEW_QUEUE_DIR, bank.queueDir, or queue in the state directory)")
	flags.Var(&p.endpoint, "endpoint",
		"the Hindsight server (default bank.hindsight.endpoint, or $HINDSIGHT_ENDPOINT)")
	flags.StringVar(&p.tokenFile, "write-token-file", "", "the `FILE` with Hindsight's write token")
	flags.StringVar(&p.operator, "operator", "", "the `NAME` to record (default your login name)")
	return cmd
}

// keyNeed is what a command wants of the signing key.
type keyNeed int

const (
	noKey keyNeed = iota
	reads         // the key, if it is there, decides which signatures are trusted
	signs         // the key must be there
)

// action is a command's own work, once the program is set up.
type action func(ctx context.Context, args []string) error

func (p *program) run(need keyNeed, f action) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := p.setUp(need); err != nil {
			return err
		}
		return f(cmd.Context(), args)
	}
}

func (p *program) setUp(need keyNeed) error {
	p.setUpOwner()
	if err := p.setUpKey(need); err != nil {
		return err
	}
	return p.setUpIndex()
}

func (p *program) setUpOwner() {
	p.Config.Bank.QueueDir = cmp.Or(p.queueDir, os.Getenv("GENIE_REVIEW_QUEUE_DIR"), p.Config.Bank.QueueDir)
	inbox := memory.Inbox(p.Config, p.StateDir, p.Warn)
	// Only the worker may write the worker's mark file.
	inbox.Bank.MarkFile = ""
	p.owner = admit.Owner{
		Bank:     inbox.Bank,
		Queue:    inbox.Queue,
		Screen:   inbox.Screen,
		Operator: cmp.Or(p.operator, loginName()),
	}
}

// setUpKey finds the key's file, and loads it if the command needs it.
func (p *program) setUpKey(need keyNeed) error {
	if p.keyFile == "" {
		usual, err := p.Config.KeyFile()
		if err != nil {
			if need == reads {
				return nil
			}
			return fault.BadRequest.Errorf("%w; give --key-file", err)
		}
		p.keyFile = usual
		// The worker's user, who shares the settings, may look without the key.
		if need == reads && missingOrForbidden(p.keyFile) {
			return nil
		}
	}
	if need == noKey {
		return nil
	}
	if err := p.checkKeyPlace(p.keyFile); err != nil {
		return err
	}
	return p.owner.UseKey(p.keyFile)
}

func missingOrForbidden(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, os.ErrNotExist) || errors.Is(err, os.ErrPermission)
}

func (p *program) setUpIndex() error {
	server := &p.Config.Bank.Hindsight
	// The flag goes into the settings, from which verify makes the worker's client.
	server.Endpoint = cmp.Or(p.endpoint, server.Endpoint)
	// The settings come first, since other programs read this variable too, and it may name another server.
	if address := os.Getenv("HINDSIGHT_ENDPOINT"); server.Endpoint.URL == "" && address != "" {
		if err := server.Endpoint.Set(address); err != nil {
			return fault.BadRequest.Errorf("$HINDSIGHT_ENDPOINT: %w", err)
		}
	}
	if server.Endpoint.URL == "" {
		if p.tokenFile != "" {
			return fault.BadRequest.Errorf("--write-token-file needs --endpoint, or bank.hindsight.endpoint")
		}
		return nil
	}
	token, err := readWriteToken(p.tokenFile)
	if err != nil {
		return fault.BadRequest.Errorf("--write-token-file: %w", err)
	}
	p.index = &admit.Index{
		Bank:   p.owner.Bank,
		Server: hindsight.Client{Endpoint: server.Endpoint.URL, Bank: server.Bank, Token: token},
	}
	return nil
}

// readWriteToken refuses a token whose file is not private.
func readWriteToken(file string) (string, error) {
	token, err := textfile.ReadToken(file)
	if err != nil || token == "" {
		return "", err
	}
	if err := admit.CheckPrivate(file); err != nil {
		return "", err
	}
	return token, nil
}

func loginName() string {
	if u, err := user.Current(); err == nil {
		return cmp.Or(os.Getenv("SUDO_USER"), u.Username)
	}
	return fmt.Sprint("uid ", os.Getuid())
}

func (p *program) checkKeyPlace(keyFile string) error {
	for _, dir := range []string{p.StateDir, p.owner.Bank.Dir, p.owner.Queue.Dir} {
		if strings.HasPrefix(resolve(keyFile), resolve(dir)+"/") {
			return fault.BadRequest.Errorf(
				"the key %s must not be under %s, which the worker uses; give another --key-file", keyFile, dir)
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
