package nix

import (
	"regexp"
	"strings"
)

// errorStart is the first line of an error, and of the message that ends its trace.
var errorStart = regexp.MustCompile(`(?m)^(?: {7})?error:`)

// afterMessage is what Nix adds below a message: its place, or advice on its own flags.
var afterMessage = regexp.MustCompile(`\n\s*(?:at \S.*:\d+:\d+:|\(use '--show-trace')`)

// FinalError returns the message of the last error in Nix's stderr, without its trace or place.
func FinalError(stderr string) string {
	starts := errorStart.FindAllStringIndex(stderr, -1)
	if len(starts) == 0 {
		return ""
	}
	message := stderr[starts[len(starts)-1][1]:]
	if end := afterMessage.FindStringIndex(message); end != nil {
		message = message[:end[0]]
	}
	return strings.TrimSpace(strings.ReplaceAll(message, "\n       ", "\n"))
}

var lockNotice = regexp.MustCompile(`(?m)^(warning: not writing modified lock file) of flake .*\n(?:(?:•| {2}).*\n)*`)

var updateNotice = regexp.MustCompile(`(?m)^warning: '--update-input' is a deprecated alias.*\n`)

// WithoutPins takes out Nix's account of the pins, which knows them only as store paths.
func WithoutPins(stderr string) string {
	return updateNotice.ReplaceAllString(lockNotice.ReplaceAllString(stderr, "$1\n"), "")
}
