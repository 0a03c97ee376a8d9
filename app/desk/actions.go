package desk

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"genie/quotas/statedb"
	"genie/review"
)

// carryOn shows why something was not done. The walk goes on, since ending it would end the chance to undo.
func (w *walk) carryOn(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return err
	}
	if err != nil {
		w.warn(statedb.Explain(err))
	}
	return nil
}

// reject asks for a reason and rejects the rows. Rows that are not open on the screen need confirming.
func (w *walk) reject(ctx context.Context, rows []*row, unread bool) error {
	reason, ok, err := w.askLine(ctx, "Reason: ", "Esc or Ctrl-C goes back; ↑ has earlier reasons")
	if !ok {
		return err
	}
	what := fmt.Sprintf("#%d %s", rows[0].number, Cell(rows[0].DocumentID))
	if len(rows) > 1 {
		what = fmt.Sprintf("%d entries", len(rows))
	}
	if unread {
		if yes, err := w.confirm(ctx, "Reject "+what+"?", rows); !yes {
			return err
		}
		w.terminal.draw(w.frame("rejecting " + what + "…")) // each takes two writes to the disk
	}
	var ids []string
	for _, r := range rows {
		ids = append(ids, r.ID)
	}
	decisions, err := w.sitting.Reject(ctx, ids, reason)
	for _, decision := range decisions {
		r := w.board.find(decision.ID)
		r.status, r.marked = decision.Status, false
	}
	if err != nil {
		return w.carryOn(ctx, errors.Join(fmt.Errorf("%d of %d rejected", len(decisions), len(rows)), err, w.reload()))
	}
	if reason != "" {
		what += ": " + reason
	}
	w.sayf("rejected %s", what)
	return nil
}

// rejectThread rejects all that waits from the thread at the walk's place, whatever the filter.
func (w *walk) rejectThread(ctx context.Context) error {
	thread := w.at.Thread
	if thread == "" {
		w.sayf("This entry has no thread.")
		return nil
	}
	if err := w.reload(); err != nil {
		return err
	}
	rows := w.board.pending(filter{tests: []test{inThread(thread)}})
	if len(rows) == 0 {
		return nil // another reviewer was quicker
	}
	return w.reject(ctx, rows, true)
}

// edit shows the edited entry in the original's place.
func (w *walk) edit(ctx context.Context, e review.Entry, stay view) (view, error) {
	id, err := w.editDraft(ctx, e)
	if err != nil || id == e.ID {
		return stay, errors.Join(w.carryOn(ctx, err), w.terminal.dropTypedAhead(ctx))
	}
	w.sayf("edited #%d; read it again", w.at.number)
	if same := w.board.find(id); same != nil { // the edit made it another row's text
		w.at.status = review.Edited
		return w.goTo(same), w.reload()
	}
	w.at.ID = id
	return w.reading, nil
}

// undo asks first, so that a held key cannot unwind a whole sitting.
func (w *walk) undo(ctx context.Context, stay view) (view, error) {
	last := w.sitting.Last()
	if len(last) == 0 {
		w.sayf("There is nothing to undo in this sitting.")
		return stay, nil
	}
	var rows []*row
	for _, decision := range last {
		rows = append(rows, w.board.rowOf(decision))
	}
	what := "the " + decisionNouns[last[0].Status]
	if len(last) > 1 {
		what = english.Plural(len(last), "rejection", "")
	}
	if yes, err := w.confirm(ctx, "Undo "+what+"?", rows); !yes {
		return stay, err
	}
	if err := w.sitting.Undo(ctx); err != nil {
		return stay, w.carryOn(ctx, errors.Join(err, w.reload()))
	}
	rows[0].ID = last[0].ID // which differs after an edit
	if last[0].Status == review.Approved {
		w.courier.send(ctx, last[0].DocumentID)
	}
	w.sayf("Undid %s.", what)
	// The trail may end in the entry that is about to be shown.
	w.trail = slices.DeleteFunc(w.trail, func(r *row) bool { return r == rows[0] })
	w.at = rows[0]
	if len(rows) > 1 {
		return w.overview, w.reload()
	}
	return w.reading, w.reload()
}

var decisionNouns = map[review.Status]string{
	review.Approved: "approval", review.Rejected: "rejection", review.Edited: "edit",
}
