package address

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

var userinfo = regexp.MustCompile(`://[^/]*@`)

// Redact hides the credentials in what may be a URL.
func Redact(raw string) string { return userinfo.ReplaceAllString(raw, "://***@") }

// CheckRewrites reports the first entry of mirrors.rewrite that could never work.
func CheckRewrites(rewrites map[string]string) error {
	for prefix, target := range rewrites {
		if !strings.HasPrefix(prefix, "https://") && !strings.HasPrefix(prefix, "http://") {
			return fmt.Errorf("the prefix %q must start with https:// or http://", Redact(prefix))
		}
		u, err := url.Parse(target)
		if err == nil && u.User != nil {
			return fmt.Errorf("the target of %q must not hold credentials", prefix)
		}
		if err != nil || !gitCanFetch(u) {
			return fmt.Errorf("the target of %q must be a file:///, git://, http:// or https:// URL", prefix)
		}
	}
	return nil
}

func gitCanFetch(u *url.URL) bool {
	switch u.Scheme {
	case "file":
		return u.Host == "" && u.Path != ""
	case "git", "http", "https":
		return u.Host != ""
	}
	return false
}
