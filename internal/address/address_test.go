package address

import (
	"strings"
	"testing"
)

func FuzzParseTarget(f *testing.F) {
	for _, seed := range []string{"A.test.:443", "[::ffff:1.2.3.4]:1", "a\x00:1", "0x7f:1", "[a]:1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, hostport string) {
		first, err := ParseTarget(hostport)
		if err != nil {
			return
		}
		again, err := ParseTarget(first.String())
		strange := strings.Trim(first.Host, "abcdefghijklmnopqrstuvwxyz0123456789.:_-")
		if err != nil || again != first || strange != "" {
			t.Errorf("%q became %q, then %q, %v", hostport, first, again, err)
		}
	})
}
