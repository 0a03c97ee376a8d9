// Package threadid says what a thread's id may be. It stands apart from package
// threads so that the review queue can check an id without linking the store.
package threadid

import (
	"strings"
	"unicode"

	"genie/internal/fault"
	"genie/internal/printable"
)

// MaxBytes is Matrix's own limit on an event id.
const MaxBytes = 255

// Check refuses what cannot be a thread's id.
func Check(id string) error {
	if len(id) > MaxBytes {
		return fault.BadRequest.Errorf("the thread id is longer than %d bytes", MaxBytes)
	}
	if id == "" || printable.Line(id) != id || strings.ContainsFunc(id, unicode.IsSpace) {
		return fault.BadRequest.Errorf(
			"the thread id %q must be visible characters with no spaces, such as $abc:example.org", id)
	}
	return nil
}
