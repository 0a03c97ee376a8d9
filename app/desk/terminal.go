package desk

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// terminal is the owner's screen and keyboard, from take until release.
type terminal struct {
	keyboard
	cooked *term.State
	// dumb is set if the cursor cannot be moved, so that each frame is printed below the last.
	dumb bool
	// last is what is on the screen.
	last frame
}

func (t *terminal) page() page {
	p := newPage(os.Stdout)
	p.walking = true
	return p
}

func (t *terminal) take() (err error) {
	if t.cooked, err = term.MakeRaw(unix.Stdin); err != nil {
		return err
	}
	t.dumb = os.Getenv("TERM") == "dumb"
	if !t.dumb {
		fmt.Print(ansi.SetModeAltScreenSaveCursor + ansi.SetModeBracketedPaste)
	}
	return nil
}

func (t *terminal) release() error {
	if t.dumb {
		fmt.Print("\r\n")
	} else {
		fmt.Print("\r" + ansi.ResetModeBracketedPaste + ansi.ResetModeAltScreenSaveCursor)
	}
	return term.Restore(unix.Stdin, t.cooked)
}

// lend gives the terminal to another program while f runs.
func (t *terminal) lend(f func() error) error {
	if err := t.release(); err != nil {
		return err
	}
	err := f()
	return errors.Join(err, t.take())
}

// frame is one screen: a rule, the body, any message, and a prompt on the last line.
type frame struct {
	page
	top     string
	body    []string
	message []string
	prompt  string
}

// room is how many lines of the body fit. It is at least one.
func (f frame) room() int {
	const topAndPrompt = 2
	return f.height - topAndPrompt - len(f.foot())
}

// foot is the message, as far as it leaves room for a body, or else an empty line.
func (f frame) foot() []string {
	if len(f.message) == 0 {
		return blank
	}
	return f.message[:min(len(f.message), f.height/2)]
}

// draw leaves the cursor after the prompt.
func (t *terminal) draw(f frame) {
	body := make([]string, f.room())
	copy(body, f.body)
	lines := append(append([]string{f.top}, body...), f.foot()...)
	lines = append(lines, f.paint(bold, f.prompt))
	if f.cramped {
		lines = []string{fmt.Sprintf("Need %dx%d", minWidth, minHeight)}
	}
	t.last, t.drawn = f, f.page
	if t.dumb {
		fmt.Print("\r\n" + strings.Join(lines, "\r\n"))
		return
	}
	// Each line is erased first. Erasing after a full line would take its last character.
	const erase = ansi.EraseEntireLine
	start := "\r" + ansi.CursorHomePosition + erase
	fmt.Print(start + strings.Join(lines, "\r\n"+erase) + ansi.EraseScreenBelow)
}

// hints joins as many hints as fit, the most useful being first, and ends with those for help and for quitting.
func (p page) hints(hints ...string) string {
	const roomyWidth = 60
	last := "[?] [q]uit "
	gap := "  "
	if p.width < roomyWidth {
		last, gap = "[?] ", " "
	}
	prompt := ""
	for _, hint := range hints {
		if ansi.StringWidth(prompt+hint+gap+last) >= p.width {
			break
		}
		prompt += hint + gap
	}
	return prompt + last
}
