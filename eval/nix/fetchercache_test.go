package nix

import (
	"testing"

	"genie/sandbox"
)

func TestTheFetcherCacheHasTheNameThatEachReleaseReads(t *testing.T) {
	for version, want := range map[string]string{
		"2.25.2": "v2", "2.25.3": "v3", "2.25.5": "v3", "2.26.3": "v3", "2.30.2": "v3", "2.31.0": "v4", "2.34.8": "v4",
	} {
		n, err := identify(sandbox.Program{Version: "nix (Nix) " + version})
		if got := n.fetcherCacheName(); err != nil || got != "fetcher-cache-"+want+".sqlite" {
			t.Errorf("%s: %s, %v", version, got, err)
		}
	}
}
