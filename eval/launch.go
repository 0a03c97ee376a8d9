package eval

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"genie/internal/fault"
	"genie/internal/textfile"
	"genie/threads"
)

// MaxLaunchBytes leaves room for the longest apply expression with every character escaped.
const MaxLaunchBytes = 512 << 10

// Arguments are a request in words, as a launch and the MCP tool spell it. They cannot name
// a directory on the host, or raise a limit. A model reads the descriptions.
type Arguments struct {
	Repo           string            `json:"repo,omitempty"           jsonschema:"owner/name on GitHub, a link as a browser shows it (folder, file, commit, pull request, gist), a flake reference, a tarball's URL, or a name such as nixpkgs"`
	Rev            string            `json:"rev,omitempty"            jsonschema:"a commit, branch or tag of repo; if left out, the one that repo names, or its default branch. Any revision may be dated, as in master@{2025-02-14}, here or in a reference such as github:owner/name/master@{2025-02-14}"`
	WorktreeSubdir string            `json:"worktreeSubdir,omitempty" jsonschema:"what clone returned, in place of repo"`
	Files          map[string]string `json:"files,omitempty"          jsonschema:"pasted texts by their paths: the whole source, or laid over the folder that repo or worktreeSubdir names, for this evaluation alone"`

	Expr   string `json:"expr,omitempty"   jsonschema:"a Nix expression in place of any source; pkgs, lib and <nixpkgs> are at hand"`
	File   string `json:"file,omitempty"   jsonschema:"a .nix file of the source to evaluate in place of its flake, such as default.nix"`
	Module string `json:"module,omitempty" jsonschema:"nixos, home-manager or darwin: file is such a configuration, and attr starts at config, options or pkgs; with no attr, all of it is evaluated"`
	Attr   string `json:"attr,omitempty"   jsonschema:"an attribute path such as lib.version; needed for a flake, where checks alone runs nix flake check --no-build"`
	Apply  string `json:"apply,omitempty"  jsonschema:"a Nix function to apply to the value, such as builtins.attrNames"`
	System string `json:"system,omitempty" jsonschema:"the asker's system, such as aarch64-darwin"`

	Overrides map[string]string `json:"overrides,omitempty" jsonschema:"inputs to replace, by name or by a path such as home-manager/nixpkgs, each with any repo, a ./folder of the source, or stub for an empty flake; with expr or file, what <name> is"`
	Update    []string          `json:"update,omitempty"    jsonschema:"inputs to lock afresh, as nix flake update would"`
	Secrets   string            `json:"secrets,omitempty"   jsonschema:"stub makes the paths of agenix's and sops-nix's secrets placeholder files that can be read"`
	Features  []string          `json:"features,omitempty"  jsonschema:"experimental features of the language to turn on, such as pipe-operators"`

	Ask    string `json:"ask,omitempty"    jsonschema:"value if left out; configurations evaluates every NixOS, home-manager and nix-darwin configuration of a flake and reports each, with no attr; outputs and option are as those tools"`
	Option string `json:"option,omitempty" jsonschema:"the name of the option to describe, such as programs.git.enable; in eval it needs ask option"`
	Depth  int    `json:"depth,omitempty"  jsonschema:"show only so many levels of the value, to browse a large one; each attribute that fails then fails alone, and no derivation below the top is evaluated"`
	Format string `json:"format,omitempty" jsonschema:"json prints the value as JSON"`
	Trace  bool   `json:"trace,omitempty"  jsonschema:"adds a page of a failure's whole trace, library frames included"`
	Offset int64  `json:"offset,omitempty" jsonschema:"for the rest of a long value or trace: the next of an earlier report's stdout_page or trace"`
}

// Request reads the arguments. The caller adds the thread and the tier.
func (r Registry) Request(a Arguments) (Request, error) {
	req, err := r.request(a)
	return req, fault.BadRequest.Wrap(err)
}

func (r Registry) request(a Arguments) (Request, error) {
	secrets := strings.ToLower(a.Secrets)
	if secrets != "" && secrets != "none" && secrets != stubWord {
		return Request{}, fmt.Errorf(`secrets is %.40q; it must be "none" or "stub"`, secrets)
	}
	format := strings.ToLower(a.Format)
	if format != "" && format != "nix" && format != "json" {
		return Request{}, fmt.Errorf(`format is %.40q; it must be "nix" or "json"`, format)
	}
	source, err := r.source(a)
	if err != nil {
		return Request{}, err
	}
	req := Request{
		Source: source, Attr: a.Attr, Apply: a.Apply, Expr: a.Expr, File: a.File, Module: strings.ToLower(a.Module),
		System: strings.ToLower(a.System), StubSecrets: secrets == stubWord,
		Ask: Ask(strings.ToLower(a.Ask)), Option: a.Option, Depth: a.Depth, JSON: format == "json",
		Trace: a.Trace, Offset: a.Offset,
	}
	if len(a.Files)+len(a.Overrides)+len(a.Update)+len(a.Features) == 0 {
		return req, nil
	}
	req.Changes = &Changes{Files: a.Files, Overrides: map[string]Override{}, Update: a.Update, Features: a.Features}
	for name, text := range a.Overrides {
		req.Changes.Overrides[name], err = r.ParseOverride(text)
		if err != nil {
			return Request{}, fmt.Errorf("overrides: %.100q: %w", name, err)
		}
	}
	return req, nil
}

func (r Registry) source(a Arguments) (Source, error) {
	switch {
	case a.WorktreeSubdir != "" && (a.Repo != "" || a.Rev != ""):
		return Source{}, errors.New("give worktreeSubdir or repo and rev, not both")
	case a.Repo == "" && a.Rev != "":
		return Source{}, errors.New("rev is a revision of repo, so the request needs repo")
	case a.Repo == "":
		return Source{Worktree: a.WorktreeSubdir}, nil
	}
	source, err := r.ParseRepository(a.Repo)
	if err != nil {
		return Source{}, err
	}
	// HEAD was the way to name no revision, and should not undo one that repo has.
	if a.Rev != "HEAD" || source.Rev == "" && source.Link == "" && source.isRepository() {
		source.Rev = cmp.Or(a.Rev, source.Rev)
	}
	return source, nil
}

// launch is a request as root spells it.
type launch struct {
	Thread     string       `json:"thread"`
	Sender     string       `json:"sender"`
	SenderTier threads.Tier `json:"sender_tier"`
	Request    struct {
		Arguments
		Trusted string `json:"trusted"`
	} `json:"request"`
}

// ReadLaunch reads and checks a launch. It cannot name a directory on the host, or raise a limit.
func ReadLaunch(r io.Reader) (Request, error) { return DefaultRegistry().ReadLaunch(r) }

// ReadLaunch is the package's [ReadLaunch] with the names in r.
func (r Registry) ReadLaunch(text io.Reader) (Request, error) {
	req, err := r.readLaunch(text)
	if err != nil {
		return Request{}, fault.BadRequest.Errorf("bad launch: %w", err)
	}
	return req, nil
}

func (r Registry) readLaunch(text io.Reader) (Request, error) {
	var l launch
	if err := textfile.ReadJSON(text, MaxLaunchBytes, &l); err != nil {
		return Request{}, err
	}
	trusted := strings.ToLower(l.Request.Trusted)
	if trusted != "" && trusted != "yes" && trusted != "no" {
		return Request{}, fmt.Errorf(`trusted is %.40q; it must be "yes" or "no"`, trusted)
	}
	req, err := r.request(l.Request.Arguments)
	if err != nil {
		return Request{}, err
	}
	req.Thread, req.SenderTier, req.Trusted = l.Thread, l.SenderTier, trusted == "yes"
	req.Sender = l.Sender
	return req, req.check()
}
