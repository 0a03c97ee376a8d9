package worker

import (
	"context"
	"errors"
	"fmt"
	"os"

	"genie/eval"
	"genie/internal/fault"
	"genie/internal/filetree"
	"genie/internal/waiting"
	"genie/threads"
)

// Caller is the thread whose files are worked on, and the tier of the sender for whom it is done.
type Caller struct {
	Thread string
	Tier   threads.Tier
}

// InInput turns list, read and search from the thread's files to an input's. A model reads the descriptions.
type InInput struct {
	Input          string            `json:"input,omitempty"          jsonschema:"look inside this input of a flake, at its locked revision; path then starts at the input's top. Such as nixpkgs or home-manager/nixpkgs; self is the source itself. With no worktreeSubdir or repo, a name in the registry"`
	WorktreeSubdir string            `json:"worktreeSubdir,omitempty" jsonschema:"with input: the flake's checkout"`
	Repo           string            `json:"repo,omitempty"           jsonschema:"with input: the flake's repository, as in eval; with input self, any repository, with no clone"`
	Rev            string            `json:"rev,omitempty"            jsonschema:"a commit, branch or tag of repo"`
	Overrides      map[string]string `json:"overrides,omitempty"      jsonschema:"with input: as in eval"`
	Update         []string          `json:"update,omitempty"         jsonschema:"with input: as in eval"`
}

// FromInput says which input an answer is of, if any.
type FromInput struct {
	Input *eval.Locked `json:"input,omitempty"`
}

// browse shows look the tree that the arguments name, in the thread's turn.
func (w *Worker) browse(
	ctx context.Context, c Caller, in InInput, look func(filetree.Tree) error,
) (from FromInput, err error) {
	if in.Input == "" {
		if in.WorktreeSubdir+in.Repo+in.Rev != "" || len(in.Overrides)+len(in.Update) > 0 {
			return from, fault.BadRequest.Errorf("worktreeSubdir, repo, rev, overrides and update go with input, " +
				"which may be self; for the thread's own files give path alone, starting with the checkout's name")
		}
		return from, w.Threads.Inspect(ctx, c.Thread, func(files threads.Files) error { return look(files.Tree) })
	}
	req, err := w.Eval.Registry().Request(eval.Arguments{
		WorktreeSubdir: in.WorktreeSubdir, Repo: in.Repo, Rev: in.Rev, Overrides: in.Overrides, Update: in.Update,
	})
	if err != nil {
		return from, err
	}
	req.Thread, req.SenderTier = c.Thread, c.Tier
	err = w.Eval.WithInput(ctx, req, in.Input, func(top *os.Root, input eval.Locked) error {
		from.Input = &input
		return look(filetree.Tree{Root: top, Place: filetree.Place(fmt.Sprintf("the input %.100q", in.Input))})
	})
	return from, err
}

// ListArguments ask for a folder's entries.
type ListArguments struct {
	Path   string `json:"path,omitempty"   jsonschema:"a folder; the top if left out"`
	Glob   string `json:"glob,omitempty"   jsonschema:"only paths that end so, at any depth, such as *.nix or hosts/**/default.nix"`
	Depth  int    `json:"depth,omitempty"  jsonschema:"how many levels; 1 if left out"`
	Offset int    `json:"offset,omitempty" jsonschema:"for more: the next of an earlier answer"`
	InInput
}

// Listing answers [ListArguments].
type Listing struct {
	filetree.Listing
	FromInput
}

// List lists a folder of the thread's files or of an input.
func (w *Worker) List(ctx context.Context, c Caller, a ListArguments) (answer Listing, err error) {
	selection := filetree.Selection{Path: a.Path, Glob: a.Glob, Depth: a.Depth, Offset: a.Offset}
	answer.FromInput, err = w.browse(ctx, c, a.InInput, func(tree filetree.Tree) (err error) {
		answer.Listing, err = tree.List(ctx, selection)
		return err
	})
	if errors.Is(err, threads.ErrNoFiles) && (a.Path == "" || a.Path == ".") {
		return Listing{Listing: filetree.Listing{Entries: []filetree.Entry{}, Note: err.Error()}}, nil
	}
	return answer, err
}

// ReadArguments ask for lines of a file.
type ReadArguments struct {
	Path   string `json:"path"             jsonschema:"a file, such as checkout/flake.nix"`
	From   int    `json:"from,omitempty"   jsonschema:"the first line, counted from 1"`
	To     int    `json:"to,omitempty"     jsonschema:"the last line; as many as fit if left out"`
	Column int    `json:"column,omitempty" jsonschema:"for a line that was cut: show that line alone, from this byte on"`
	InInput
}

// Excerpt answers [ReadArguments].
type Excerpt struct {
	filetree.Excerpt
	FromInput
}

// Read reads a file of the thread's or of an input.
func (w *Worker) Read(ctx context.Context, c Caller, a ReadArguments) (answer Excerpt, err error) {
	answer.FromInput, err = w.browse(ctx, c, a.InInput, func(tree filetree.Tree) (err error) {
		answer.Excerpt, err = tree.Read(ctx, a.Path, filetree.Range{From: a.From, To: a.To, Column: a.Column})
		return err
	})
	return answer, err
}

// SearchArguments ask for the lines that match a pattern.
type SearchArguments struct {
	Pattern    string `json:"pattern"               jsonschema:"an RE2 regular expression, matched within each line"`
	Path       string `json:"path,omitempty"        jsonschema:"a folder or file; everything if left out"`
	Glob       string `json:"glob,omitempty"        jsonschema:"only files whose paths end so, such as *.nix"`
	Literal    bool   `json:"literal,omitempty"     jsonschema:"pattern is plain text"`
	IgnoreCase bool   `json:"ignore_case,omitempty"`
	Context    int    `json:"context,omitempty"     jsonschema:"lines to show before and after each match, up to 10"`
	NamesOnly  bool   `json:"names_only,omitempty"  jsonschema:"give only the paths of the files that match"`
	Resume     string `json:"resume,omitempty"      jsonschema:"for more: the next of an earlier answer"`
	InInput
}

// Matches answers [SearchArguments].
type Matches struct {
	filetree.Matches
	FromInput
}

// Search searches the thread's files or an input.
func (w *Worker) Search(ctx context.Context, c Caller, a SearchArguments) (answer Matches, err error) {
	query := filetree.Query{
		Pattern: a.Pattern, Path: a.Path, Glob: a.Glob, Literal: a.Literal, IgnoreCase: a.IgnoreCase,
		Context: a.Context, NamesOnly: a.NamesOnly, Resume: a.Resume,
	}
	search := func(ctx context.Context, tree filetree.Tree) (err error) {
		answer.Matches, err = tree.Search(ctx, query)
		return err
	}
	answer.FromInput, err = w.browse(ctx, c, a.InInput, func(tree filetree.Tree) error {
		return w.Eval.Aside(ctx, c.Thread, func(ctx context.Context) error {
			return waiting.Locally(ctx, func(ctx context.Context) error { return search(ctx, tree) })
		})
	})
	return answer, err
}
