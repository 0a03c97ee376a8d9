package mirrors

import "context"

// Refusal is the denial that a repository is sure to meet, or nil if it may be had. No server is asked.
func (s *Store) Refusal(ctx context.Context, r Remote) error {
	target, rewritten, err := s.opts.Rewrite.apply(r)
	if err != nil || rewritten {
		return err
	}
	denial := s.opts.Egress.Refusal(target)
	if denial == nil {
		return nil
	}
	if _, err := s.Lookup(ctx, r); err == nil {
		return nil
	}
	return denial
}
