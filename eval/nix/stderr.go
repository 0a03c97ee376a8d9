package nix

import (
	"regexp"
	"strings"

	"genie/internal/lazy"
)

var lockNotice = regexp.MustCompile(`(?m)^(warning: not writing modified lock file) of flake .*\n(?:(?:•| {2}).*\n)*`)

var updateNotice = regexp.MustCompile(`(?m)^warning: '--update-input' is a deprecated alias.*\n`)

// WithoutPins takes out Nix's account of the pins, which knows them only as store paths.
func WithoutPins(stderr string) string {
	return updateNotice.ReplaceAllString(lockNotice.ReplaceAllString(stderr, "$1\n"), "")
}

var preparedRoot = lazy.Regexp(`«git\+prepared:///([^?»]*)[^»]*»`)

// WithoutPrepared puts what show gives for a tree's name in place of the address that was made up for the tree.
func WithoutPrepared(text string, show func(name string) string) string {
	if !strings.Contains(text, "«git+") {
		return text
	}
	text = worktreeRoot().ReplaceAllString(text, storeDir+"/$1")
	return preparedRoot().ReplaceAllStringFunc(text, func(root string) string {
		return show(preparedRoot().FindStringSubmatch(root)[1])
	})
}
