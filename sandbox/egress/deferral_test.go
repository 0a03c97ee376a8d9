package egress

import (
	"errors"
	"slices"
	"testing"
)

func TestADeferredConnectionIsNeitherDialledNorDenied(t *testing.T) {
	targets := []string{"forge.test:443", "api.forge.test:443", "myforge.test:443", "off.test:443"}
	for _, c := range []struct {
		deferral         Deferral
		deferred         []string
		dialled, refused int
	}{
		{Deferral{}, nil, 3, 1},
		{Deferral{All: true}, targets, 0, 0},
		{Deferral{URLs: []string{"https://Forge.test/o/r", "https://off.test/a"}}, targets[:2], 1, 1},
	} {
		var w world
		s := w.session(t, "forge.test", "api.forge.test", "myforge.test")
		s.Defer(c.deferral)
		for _, target := range targets {
			conn, err := s.tunnel(t.Context(), "https", target)
			if err == nil {
				conn.Close()
			}
			if errors.Is(err, errDeferred) != slices.Contains(c.deferred, target) {
				t.Errorf("%+v: %s: %v", c.deferral, target, err)
			}
		}
		if !slices.Equal(s.Deferred(), c.deferred) || len(w.dialled) != c.dialled || len(s.Denials()) != c.refused {
			t.Errorf("%+v: deferred %q, dialled %q, denied %v", c.deferral, s.Deferred(), w.dialled, s.Denials())
		}
	}
}
