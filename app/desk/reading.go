package desk

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"genie/internal/fault"
	"genie/review/admit"
)

// reader is the view of one entry. It knows how much of the entry has been on the screen.
type reader struct {
	*walk
	sheet Sheet
	// lines are laid out for width. The first of them, up to needed, must be seen before approval.
	lines         []string
	width, needed int
	// The lines from top to bottom are on the screen, and those up to seen have been.
	top, bottom, seen int
	// offered is set once the prompt has offered approval.
	offered bool
}

// reading opens the entry at the walk's place.
func (w *walk) reading(ctx context.Context) (view, error) {
	r := &reader{walk: w, sheet: Sheet{Case: admit.Case{Entry: w.at.Entry, Text: w.at.text}}}
	if w.at.pending() {
		c, err := w.owner.Open(ctx, w.at.ID)
		switch {
		case errors.Is(err, fs.ErrNotExist): // another reviewer was quicker
			w.at.status = ""
			return w.onward(), nil
		case fault.KindOf(err) == fault.Refused, errors.Is(err, fs.ErrPermission):
			r.sheet.Malformed = err.Error() // it can still be rejected, or skipped
		case err != nil:
			return nil, err
		default:
			w.board.fill(w.at, c.Entry)
			r.sheet = w.board.sheet(c)
		}
	}
	return r.show, w.terminal.dropTypedAhead(ctx)
}

// layOut wraps the entry anew if the width has changed. An entry that was half read then starts again.
func (r *reader) layOut(p page) {
	if p.width == r.width {
		return
	}
	wasRead := r.width > 0 && r.read()
	essentials := slices.Concat(p.heading(r.sheet.Entry), p.essentials(r.sheet))
	r.lines = slices.Concat(essentials, p.context(r.sheet))
	r.width, r.needed = p.width, len(essentials)
	r.top, r.seen = 0, 0
	if wasRead {
		r.seen = r.needed
	}
}

func (r *reader) read() bool { return r.seen >= r.needed }

func (r *reader) mayApprove() bool { return r.at.pending() && r.read() && Approvable(r.sheet.Case) }

func (r *reader) show(ctx context.Context) (view, error) {
	f := r.frame(fmt.Sprintf("%d of %d", r.at.number, len(r.board.rows)), r.state(), r.left(), ShortID(r.at.ID))
	r.layOut(f.page)
	r.bottom = min(r.top+f.room(), len(r.lines))
	f.body = r.lines[r.top:r.bottom]
	if !f.cramped && r.top <= r.seen {
		r.seen = max(r.seen, r.bottom)
	}
	if r.mayApprove() && !r.offered {
		r.offered = true
		if err := r.terminal.dropTypedAhead(ctx); err != nil {
			return nil, err
		}
	}
	if below := len(r.lines) - r.bottom; below > 0 && r.read() {
		// The hint shares its line with a short message, and gives way to a long one.
		foot := f.rule(r.message, "[space] "+english.Plural(below, "line", "")+" below")
		if r.message == "" || strings.Contains(foot, " below ─") {
			f.message = []string{foot}
		}
	}
	f.prompt = r.prompt(f.page)
	k, err := r.ask(ctx, f)
	if err != nil {
		return nil, err
	}
	if r.scroll(k, f.room()) {
		return r.show, nil
	}
	return r.act(ctx, k)
}

func (r *reader) state() string {
	switch {
	case r.at.status == "":
		return "no longer pending"
	case !r.at.pending():
		return string(r.at.status)
	case r.at.marked:
		return "marked"
	}
	return ""
}

func (r *reader) prompt(p page) string {
	switch {
	case !r.at.pending():
		return p.hints("[s] go on", "[u]ndo", "[b]ack", "[c]opies", "[l]ist")
	case !r.read():
		const roomyWidth = 40
		more := english.Plural(r.needed-r.seen, "more line", "") + ": [space] go on"
		if p.width < roomyWidth {
			more = "[space] more"
		}
		return p.hints(more, "[r]eject", "[s]kip", "[b]ack", "[l]ist")
	case !r.mayApprove():
		return p.hints("[r]eject", "[e]dit", "[s]kip", "[b]ack", "[u]ndo", "[l]ist")
	}
	return p.hints("[a]pprove", "[r]eject", "[e]dit", "[s]kip", "[b]ack", "[u]ndo", "[l]ist")
}

// scroll reports whether the key was one for scrolling. None of them passes over a line.
func (r *reader) scroll(k key, room int) bool {
	more := r.bottom < len(r.lines)
	switch k {
	case " ", keyEnter, keyPageDown:
		if more {
			r.top = max(r.top+1, min(r.bottom, len(r.lines)-room))
		}
	case keyDown:
		if more {
			r.top++
		}
	case keyUp:
		r.top = max(r.top-1, 0)
	case keyPageUp:
		r.top = max(r.top-room, 0)
	case keyHome:
		r.top = 0
	default:
		return false
	}
	return true
}

func (r *reader) act(ctx context.Context, k key) (view, error) {
	switch k {
	case "s", keyRight:
		return r.onward(), nil
	case "b", keyLeft:
		return r.back(), nil
	case keyEscape:
		return r.overview, r.reload()
	case "c":
		return r.showCopies(r.show), nil
	case "/", "n":
		found, err := r.findNext(ctx, k == "/")
		if found == nil {
			return r.show, err
		}
		return r.goTo(found), nil
	case "a", "r", "e", "x", "t":
		return r.decide(ctx, k)
	default:
		return r.anywhere(ctx, k, r.show)
	}
}

func (r *reader) decide(ctx context.Context, k key) (view, error) {
	switch {
	case !r.at.pending():
		r.sayf("This entry is no longer pending.")
		return r.show, nil
	case k == "a":
		return r.approve(ctx)
	case k == "e":
		return r.edit(ctx, r.sheet.Entry, r.show)
	case k == "x":
		return r.mark(), nil
	case k == "t":
		return r.afterRejecting(r.rejectThread(ctx))
	}
	return r.afterRejecting(r.reject(ctx, []*row{r.at}, false))
}

// afterRejecting stays at the entry if the owner thought better of it.
func (r *reader) afterRejecting(err error) (view, error) {
	if r.at.pending() {
		return r.show, err
	}
	return r.onward(), err
}

func (r *reader) mark() view {
	r.at.marked = !r.at.marked
	if !r.at.marked {
		return r.show
	}
	r.sayf("Marked #%d. In the list, r rejects those that are marked.", r.at.number)
	return r.onward()
}

func (r *reader) approve(ctx context.Context) (view, error) {
	switch {
	case !Approvable(r.sheet.Case):
		r.warn(errors.New("the checks refuse it as it is; edit or reject it"))
		return r.show, nil
	case !r.mayApprove():
		r.sayf("Read to the end of its text first.")
		return r.show, nil
	}
	alone, err := r.terminal.quiet(ctx)
	if err != nil {
		return nil, err
	}
	if !alone {
		r.sayf("Not approved: the key was held down, or others followed it.")
		return r.show, nil
	}
	decision, err := r.sitting.Approve(ctx, r.sheet.Case)
	if err != nil {
		return r.reading, r.carryOn(ctx, err)
	}
	r.at.status = decision.Status
	r.courier.send(ctx, decision.DocumentID)
	r.sayf("approved #%d %s", r.at.number, decision.DocumentID)
	return r.onward(), nil
}
