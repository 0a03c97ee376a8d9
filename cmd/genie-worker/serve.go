package main

import (
	"cmp"
	"errors"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"genie/app/api"
	"genie/app/cli"
	"genie/app/worker"
	"genie/internal/fault"
	"genie/internal/progress"
	"genie/internal/textfile"
)

func serveCommand(app *cli.App) *cobra.Command {
	var at api.Addresses
	var tokenFile string
	var verbose bool
	cmd := &cobra.Command{
		Use: "serve", Short: "Serve the HTTP API on a Unix socket", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			at.Socket = cmp.Or(at.Socket, filepath.Join(app.StateDir, "worker.sock"))
			if at.Token, err = textfile.ReadToken(tokenFile); err != nil {
				return fault.BadRequest.Errorf("--token-file: %w", err)
			}
			level := slog.LevelInfo
			if verbose {
				level = slog.LevelDebug
			}
			log := slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
			warn := func(err error) { log.Warn(err.Error()) }
			w, err := worker.Open(cmd.Context(), app.Config, app.StateDir, worker.Options{Warn: warn, Stays: true})
			if err != nil {
				return err
			}
			err = api.New(w, log).Serve(progress.Silence(cmd.Context()), at)
			return errors.Join(err, w.Close())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&at.Socket, "socket", "", "listen at `PATH` (default worker.sock in the state directory)")
	flags.StringVar(&at.TCP, "listen", "", "also listen on TCP at `ADDRESS:PORT`")
	flags.StringVar(&tokenFile, "token-file", "", "the `FILE` with the bearer token that TCP clients must send")
	flags.BoolVar(&verbose, "verbose", false, "log every request")
	return cmd
}
