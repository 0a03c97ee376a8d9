package inputs

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"
)

// Hint keeps a short text of the caller's for a while. The name is hashed, so it may be long or private.
func (s *Store) Hint(ctx context.Context, name, text string, ttl time.Duration) error {
	return s.budget.Remember(ctx, hintName(name), text, ttl)
}

// Hinted is what [Store.Hint] has kept under the name, or "".
func (s *Store) Hinted(ctx context.Context, name string) (string, error) {
	return s.budget.Recall(ctx, hintName(name))
}

func hintName(name string) string { return fmt.Sprintf("hint %x", sha256.Sum256([]byte(name))) }
