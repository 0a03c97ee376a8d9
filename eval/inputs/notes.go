package inputs

import (
	"context"
	"encoding/json"
)

// A note is what the index keeps about an origin.
type note interface {
	record | MismatchError | latest
}

func noteOf[N note](n *N) string {
	text, _ := json.Marshal(n) // strings and numbers always can be
	return string(text)
}

// readNote returns nil if there is no such note. A damaged one counts as none, so that it is written again.
func readNote[N note](ctx context.Context, s *Store, name string) (*N, error) {
	text, err := s.budget.Recall(ctx, name)
	var n *N
	sound := json.Unmarshal([]byte(text), &n) == nil
	if !sound {
		return nil, err
	}
	return n, err
}
