package nix

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

const lock = `{"version": 7, "root": "root", "nodes": {
	"root": {"inputs": {"a": "a", "b": "b", "c": ["a", "c"], "d": "absent"}},
	"a": {"inputs": {"c": "c", "loop": "root"},
		"locked": {"type": "gitlab", "owner": "g%2Fs", "repo": "r", "rev": "1"}},
	"b": {"locked": {"type": "github", "host": "ghe.test", "owner": "o", "repo": "r"}},
	"c": {"inputs": {"again": "twin"}, "locked": {"type": "git", "url": "https://h.test/r"}},
	"twin": {"locked": {"type": "git", "url": "https://h.test/r"}},
	"orphan": {"locked": {"type": "git", "url": "https://h.test/orphan"}}
}}`

func TestParseLockListsEachReachableInputOnce(t *testing.T) {
	inputs, err := ParseLock([]byte(lock))
	var got []string
	for _, in := range inputs {
		got = append(got, in.Name+"="+in.GitURL())
	}
	const want = "a=https://gitlab.com/g/s/r b=https://ghe.test/o/r c=https://h.test/r"
	if strings.Join(got, " ") != want || err != nil {
		t.Errorf("%q, %v", got, err)
	}
}

func TestParseLockRefusesTooManyInputs(t *testing.T) {
	var nodes strings.Builder
	for i := range MaxInputs + 2 {
		fmt.Fprintf(&nodes, `"%d": {"inputs": {"next": "%d"}, "locked": {"rev": "%[1]d"}},`, i, i+1)
	}
	text := `{"root": "0", "nodes": {` + nodes.String() + `"end": {}}}`
	if _, err := ParseLock([]byte(text)); !errors.Is(err, ErrTooManyInputs) {
		t.Errorf("got %v", err)
	}
}

func FuzzParseLock(f *testing.F) {
	f.Add([]byte(lock))
	f.Fuzz(func(t *testing.T, data []byte) {
		inputs, _ := ParseLock(data)
		seen := map[string]bool{}
		for _, in := range inputs {
			if seen[in.Name] {
				t.Errorf("%q is listed twice", in.Name)
			}
			seen[in.Name] = true
		}
	})
}

func TestParseHash(t *testing.T) {
	want := Hash{1, 2, 3}
	for _, text := range []string{want.String(), strings.TrimSuffix(want.String(), "=")} {
		if got, err := ParseHash(text); err != nil || got != want {
			t.Errorf("%q: %v, %v", text, got, err)
		}
	}
	digest := strings.TrimPrefix(want.String(), "sha256-")
	for _, text := range []string{"", "sha256-AAAA", digest, "sha512-" + digest} {
		if got, err := ParseHash(text); err == nil {
			t.Errorf("%q was accepted as %v", text, got)
		}
	}
}
