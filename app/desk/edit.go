package desk

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"genie/internal/fault"
	"genie/internal/textfile"
	"genie/review"
)

// editDraft returns the id of the entry to show next: the edited one, or the same again.
func (w *walk) editDraft(ctx context.Context, e review.Entry) (string, error) {
	dir, err := os.MkdirTemp("", "genie-review-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "entry.toml")
	draft, err := toml.Marshal(e.Proposal)
	if err != nil {
		return "", err
	}
	if err := os.WriteFile(file, draft, 0o600); err != nil {
		return "", err
	}
	for {
		id, err := w.editOnce(ctx, e, file)
		if err == nil || fault.KindOf(err) == fault.Worker {
			return id, err
		}
		why := w.terminal.page().line(plain, err.Error())
		answer, err := w.choose(ctx, "The edit was not taken", why, "[e]dit again  [d]iscard the edit", "e", "d")
		if err != nil || answer != "e" {
			return e.ID, err
		}
	}
}

// editOnce lets the owner change the draft in file, and queues the result in place of e.
func (w *walk) editOnce(ctx context.Context, e review.Entry, file string) (id string, err error) {
	if err := w.terminal.lend(func() error { return runEditor(ctx, file) }); err != nil {
		return e.ID, err
	}
	edited, err := readDraft(file)
	if err != nil {
		return e.ID, fault.BadRequest.Wrap(err)
	}
	return w.sitting.Edit(ctx, e, edited)
}

func runEditor(ctx context.Context, file string) error {
	editor := cmp.Or(os.Getenv("EDITOR"), os.Getenv("VISUAL"), "vi")
	// As git does, so that the editor may have options.
	cmd := exec.CommandContext(ctx, "sh", "-c", editor+` "$1"`, "sh", file) //nolint:gosec // the owner's own variable
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fault.BadRequest.Errorf("%s: %w; check $EDITOR", editor, err)
	}
	return nil
}

func readDraft(file string) (p review.Proposal, err error) {
	data, err := textfile.ReadFile(file, review.MaxProposalBytes)
	if err != nil {
		return p, err
	}
	err = toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(&p)
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := bad.Position()
		return p, fmt.Errorf("line %d: %s", line, strings.TrimPrefix(bad.Error(), "toml: "))
	}
	return p, err
}
