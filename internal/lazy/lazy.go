// Package lazy keeps work that an evaluation does not need out of the program's start.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp compiles a pattern when it is first wanted.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
