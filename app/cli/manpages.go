//go:build manpages

package cli

import (
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

// The Debian package's build uses this command. Released programs go without it and its Markdown renderer.
func init() {
	extras = append(extras, &cobra.Command{
		Use: "manpages DIR", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := os.MkdirAll(args[0], 0o755); err != nil {
				return err
			}
			program := cmd.Root()
			program.DisableAutoGenTag = true
			header := &doc.GenManHeader{Section: "1", Source: "genie-worker " + Version, Manual: "Genie"}
			return doc.GenManTree(program, header, args[0])
		},
	})
}
