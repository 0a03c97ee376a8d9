package nix

import (
	"strings"
	"testing"
)

func TestAnAddressIsQuotedOnlyWhole(t *testing.T) {
	const address = "https://example.com/o/dep"
	for text, want := range map[string]bool{
		"unable to download '" + address + "': HTTP error 503":  true,
		"fatal: unable to access '" + address + "/': 503":       true,
		"the input 'git+" + address + "?ref=main'":              true,
		"'" + address + "2', then '" + address + "'":            true,
		"unable to download '" + address + "2': HTTP error 503": false,
		"unable to download '" + address + "/a.tar'":            false,
	} {
		if Quotes(text, address) != want {
			t.Errorf("%s: want %t", text, want)
		}
	}
}

func TestAHashIsFoundHoweverItIsEscaped(t *testing.T) {
	in := Input{NarHash: "sha256-a+b/c="}
	for text, want := range map[string]bool{
		"https://h/a?narHash=sha256-a%2Bb/c%3D":   true,
		"https://h/a?narHash=sha256-a%2bb%2fc%3d": true,
		"https://h/a?narHash=sha256-a%2Bb/d%3D":   false,
	} {
		if in.IsPinnedIn(text) != want {
			t.Errorf("%s: want %t", text, want)
		}
	}
}

func FuzzQuotes(f *testing.F) {
	f.Add("'https://h/a2' 'https://h/a/'", "https://h/a")
	f.Fuzz(func(t *testing.T, text, address string) {
		if Quotes(text, address) && !strings.Contains(text, address) {
			t.Errorf("%q does not have %q", text, address)
		}
	})
}
