package eval

import (
	"context"
	"encoding/json"
	"fmt"
	"time"
)

// A hint saves a later evaluation some time. One that cannot be kept or read is only missed.
type hint interface{ setback | []knownFetch }

func keepHint[H hint](ctx context.Context, j *job, name string, h H, ttl time.Duration) {
	text, _ := json.Marshal(h) // strings and numbers always can be
	// The time to prepare may be up, and that may be the very thing to remember.
	if err := j.inputs.Hint(context.WithoutCancel(ctx), name, string(text), ttl); err != nil {
		j.opts.Warn(fmt.Errorf("what an evaluation learned of its inputs was not recorded: %w", err))
	}
}

func readHint[H hint](ctx context.Context, j *job, name string) (h H, found bool) {
	text, err := j.inputs.Hinted(ctx, name)
	found = err == nil && json.Unmarshal([]byte(text), &h) == nil
	return h, found
}
