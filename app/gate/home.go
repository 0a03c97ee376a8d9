package gate

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"genie/app/agent"
	"genie/app/config"
	"genie/internal/fault"
	"genie/internal/textfile"
	"genie/sandbox"
)

const (
	home = sandbox.Home + "/.codex"
	// maxFileBytes limits the sign-in and the owner's Codex settings.
	maxFileBytes = 1 << 20
)

// features bring tools, instructions or traffic of their own.
const features = `
[features]
apps = false
plugins = false
hooks = false
browser_use = false
computer_use = false
image_generation = false
memories = false
`

// requirements are Codex's own means of binding its settings, whatever else it is told. No MCP server is on the list.
const requirements = `allowed_web_search_modes = ["disabled"]

[mcp_servers]
` + features

// settings keep Codex from reading instructions or settings out of the directory, which the model can write.
const settings = `web_search = "disabled"
project_doc_max_bytes = 0
check_for_update_on_startup = false
cli_auth_credentials_store = "file"
analytics.enabled = false
skills.include_instructions = false
shell_environment_policy.ignore_default_excludes = false
projects.%s.trust_level = "untrusted"
` + features

// prepareHome gives a command a configuration home that starts afresh. Only the record
// of its threads is kept, so that a later run in the same directory can resume them.
func (g Gate) prepareHome(c *agent.Command) error {
	c.Files = []sandbox.File{
		{Path: "/etc/codex/requirements.toml", Data: []byte(requirements)},
		{Path: home + "/config.toml", Data: fmt.Appendf(nil, settings, encode(c.Dir)), ReadOnly: true},
		// These names are taken so that a command cannot leave instructions for the next thread.
		{Path: home + "/AGENTS.md", ReadOnly: true},
		{Path: home + "/AGENTS.override.md", ReadOnly: true},
	}
	for _, f := range []struct{ setting, from, to string }{
		{"gate.authFile", g.AuthFile, home + "/auth.json"},
		{"gate.configFile", g.ConfigFile, "/etc/codex/config.toml"},
	} {
		if f.from == "" {
			continue
		}
		data, err := textfile.ReadFile(f.from, maxFileBytes)
		if err != nil {
			return fault.BadRequest.Errorf("%s: %w", f.setting, err)
		}
		c.Files = append(c.Files, sandbox.File{Path: f.to, Data: data})
	}
	dirHash := fmt.Sprintf("%x", sha256.Sum256([]byte(c.Dir)))
	sessions, err := filepath.Abs(filepath.Join(g.Dir, dirHash))
	if err != nil {
		return err
	}
	c.Mounts = []sandbox.Mount{
		{Source: sessions, Target: home + "/sessions", Writable: true},
		{Source: sandbox.Empty, Target: home + "/rules"},
	}
	c.Env = append(c.Env, "CODEX_HOME="+home)
	c.ReadOnly = g.Policy.Sandbox == config.ReadOnly
	g.pruneSessions()
	return os.MkdirAll(sessions, 0o700)
}

// pruneSessions removes what has lain unchanged for too long. What it fails to remove is left for the next run.
func (g Gate) pruneSessions() {
	dir, err := os.OpenRoot(g.Dir)
	if err != nil {
		return
	}
	defer dir.Close()
	_ = fs.WalkDir(dir.FS(), ".", func(path string, d fs.DirEntry, err error) error {
		// The top folders stay, since a running gate may have one mounted.
		if err == nil && filepath.Dir(path) != "." && g.expired(d) {
			_ = dir.Remove(path) // a folder goes only when it is empty
		}
		return nil
	})
}

func (g Gate) expired(d fs.DirEntry) bool {
	info, err := d.Info()
	return err == nil && time.Since(info.ModTime()) > g.Keep
}
