package cli

import (
	"fmt"
	"runtime/debug"
)

// Version is the release.
const Version = "0.1.0"

// versionLine adds the commit, which Go records when it builds in a git checkout.
func versionLine() string {
	commit, modified := "unknown", ""
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, s := range info.Settings {
			if s.Key == "vcs.revision" {
				commit = s.Value
			} else if s.Key == "vcs.modified" && s.Value == "true" {
				modified = ", modified"
			}
		}
	}
	return fmt.Sprintf("{{.Name}} %s (commit %.12s%s)\n", Version, commit, modified)
}
