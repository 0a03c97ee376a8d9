package desk

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"

	"genie/review/admit"
)

// lastWait is how long quitting waits for Hindsight. What is left then is for sync.
const lastWait = 10 * time.Second

// courier tells Hindsight of the walk's changes in the background, so that the owner never waits for the server.
type courier struct {
	index *admit.Index // nil without Hindsight
	sends sync.WaitGroup
	// oneAtATime is held during a send. The order does not matter, since each sends what the ledger has by then.
	oneAtATime sync.Mutex

	mu      sync.Mutex
	unsent  map[string]bool // by document id
	failure error           // the newest
}

func (c *courier) send(ctx context.Context, documentID string) {
	if c.index == nil {
		return
	}
	c.sends.Go(func() {
		c.oneAtATime.Lock()
		defer c.oneAtATime.Unlock()
		// A server that takes this change is well again, and may take those that it missed.
		for next := documentID; next != ""; {
			next = c.note(next, c.index.Send(ctx, next))
		}
	})
}

// note records how a send went. After a success it returns another document that is still unsent, if there is one.
func (c *courier) note(documentID string, err error) (next string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		c.unsent[documentID] = true
		c.failure = err
		return ""
	}
	delete(c.unsent, documentID)
	for next := range c.unsent {
		return next
	}
	return ""
}

// label is for the top of the screen. It is "" while all is well.
func (c *courier) label() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.unsent) == 0 {
		return ""
	}
	return fmt.Sprintf("%d not in Hindsight", len(c.unsent))
}

// finish waits for the last sends, which giveUp cancels, and says what is left.
func (c *courier) finish(giveUp context.CancelFunc) error {
	timer := time.AfterFunc(lastWait, giveUp)
	defer timer.Stop()
	c.sends.Wait()
	if len(c.unsent) == 0 {
		return nil
	}
	return fmt.Errorf("the bank has %s that Hindsight does not: %w; send the rest later with genie-bank-review sync",
		english.Plural(len(c.unsent), "change", ""), c.failure)
}
