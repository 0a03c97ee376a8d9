package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"genie/app/cli"
	"genie/app/desk"
	"genie/bank"
	"genie/internal/fault"
	"genie/review"
)

type keyReport struct {
	KeyFile   string         `json:"key_file"`
	PublicKey bank.PublicKey `json:"public_key"`
	Bank      string         `json:"bank"`
}

func (p *program) printKey(keyFile, advice string) error {
	report := keyReport{KeyFile: keyFile, PublicKey: p.owner.Key.Public(), Bank: p.owner.Bank.Path()}
	return cli.Print(p.App, report, func(r keyReport) string {
		return cli.Table("bank\t"+r.Bank, "signing key\t"+r.KeyFile, "public key\t"+string(r.PublicKey), advice)
	})
}

func (p *program) initCommand() *cobra.Command {
	return &cobra.Command{
		Use: "init", Short: "Make the signing key and an empty bank", Args: cobra.NoArgs,
		RunE: p.run(noKey, func(ctx context.Context, _ []string) error {
			if err := p.checkKeyPlace(p.keyFile); err != nil {
				return err
			}
			if err := p.owner.Init(ctx, p.keyFile); err != nil {
				return err
			}
			return p.printKey(p.keyFile, "Back the key up, and keep it from the worker's user.")
		}),
	}
}

func (p *program) rekeyCommand() *cobra.Command {
	var lost bool
	cmd := &cobra.Command{
		Use:   "rekey NEW_KEY_FILE",
		Short: "Give the bank a new signing key, keeping its entries",
		Args:  cobra.ExactArgs(1),
		RunE: p.run(noKey, func(ctx context.Context, args []string) error {
			return p.rekey(ctx, args[0], lost)
		}),
	}
	cmd.Flags().BoolVar(&lost, "lost", false, "do without the old key")
	return cmd
}

func (p *program) rekey(ctx context.Context, newKeyFile string, oldKeyLost bool) error {
	if err := p.checkKeyPlace(newKeyFile); err != nil {
		return err
	}
	if !oldKeyLost {
		if err := p.owner.UseKey(p.keyFile); err != nil {
			return err
		}
	}
	if err := p.owner.Rekey(ctx, newKeyFile); err != nil {
		return err
	}
	advice := "Set bank.keyFile to this file. If bank.publicKey is set, change it."
	if oldKeyLost {
		advice = "Set bank.keyFile to this file, and set bank.publicKey: " +
			"without the old key's word, workers do not follow."
	}
	return p.printKey(newKeyFile, advice)
}

type bankListing struct {
	Entries []bank.Entry `json:"entries"`
}

func (p *program) entries(ctx context.Context) (l bankListing, err error) {
	err = p.owner.Bank.Read(ctx, func(v *bank.View) (err error) {
		l.Entries, err = v.All(ctx)
		return err
	})
	return l, err
}

func (p *program) listBank(ctx context.Context, search string) error {
	l, err := p.entries(ctx)
	if err != nil {
		return err
	}
	l.Entries = slices.DeleteFunc(l.Entries, func(e bank.Entry) bool {
		return !desk.Finds(search, e)
	})
	return cli.Print(p.App, l, bankText)
}

func bankText(l bankListing) string {
	var rows []string
	if len(l.Entries) > 0 {
		rows = append(rows, "DOCUMENT\tAPPROVED\tBY\tTITLE")
	}
	for _, e := range l.Entries {
		date := e.ApprovedAt.Format(time.DateOnly)
		rows = append(rows, strings.Join([]string{e.DocumentID, date, e.ApprovedBy, e.Title()}, "\t"))
	}
	return cli.Table(append(rows, fmt.Sprintf("%d in the bank", len(l.Entries)))...)
}

func (p *program) exportCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "export [DIR]",
		Short: "Write the bank as Markdown: to stdout, or a file for each entry in a new or empty DIR",
		Args:  cobra.MaximumNArgs(1),
		RunE: p.run(reads, func(ctx context.Context, args []string) error {
			l, err := p.entries(ctx)
			if err != nil {
				return err
			}
			if len(args) == 0 {
				return cli.Print(p.App, l, bankMarkdown)
			}
			if err := export(l.Entries, args[0]); err != nil {
				return err
			}
			return cli.Print(p.App, l, func(l bankListing) string {
				return fmt.Sprintf("%d written to %s\n", len(l.Entries), args[0])
			})
		}),
	}
}

func export(entries []bank.Entry, dir string) error {
	// An earlier export would leave revoked entries among the new ones.
	if old, _ := os.ReadDir(dir); len(old) > 0 {
		return fault.BadRequest.Errorf("%s is not empty; name a new folder", dir)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, e := range entries {
		if err := os.WriteFile(filepath.Join(dir, e.DocumentID+".md"), []byte(markdown(e)), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func bankMarkdown(l bankListing) string {
	var pages []string
	for _, e := range l.Entries {
		pages = append(pages, markdown(e))
	}
	return strings.Join(pages, "\n")
}

// markdown is an entry in the form of the public support memory.
func markdown(e bank.Entry) string {
	type header struct {
		review.Frontmatter `yaml:",inline"`
		By                 string    `yaml:"approved_by"`
		At                 time.Time `yaml:"approved_at"`
	}
	head, _ := yaml.Marshal(header{ // strings and a time always marshal
		Frontmatter: review.Frontmatter{Name: e.DocumentID, Description: e.Title()},
		By:          e.ApprovedBy,
		At:          e.ApprovedAt,
	})
	return fmt.Sprintf("---\n%s---\n\n%s", head, e.Text)
}
