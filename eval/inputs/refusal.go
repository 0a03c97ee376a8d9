package inputs

import (
	"context"

	"genie/eval/nix"
	"genie/mirrors"
)

// Refusal is the error that preparing an input is sure to end in, or nil if it may be had. No server is asked.
func (s *Store) Refusal(ctx context.Context, in nix.Input) error {
	if in.Type == "tarball" || in.Type == "file" {
		u, err := parseURL(in.URL)
		if err != nil {
			return err
		}
		return s.opts.Egress.Refusal(u)
	}
	if s.opts.Mirrors == nil {
		return errNoMirrors
	}
	remote, err := mirrors.ParseRemote(in.GitURL())
	if err != nil {
		return err
	}
	return s.opts.Mirrors.Refusal(ctx, remote)
}
