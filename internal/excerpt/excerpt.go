// Package excerpt shortens a stranger's text, and says that it did.
package excerpt

import (
	"strings"
	"unicode"
)

// mark follows a text that was cut.
const mark = " …"

// Start is the first bytes of a text, and a mark if there were more. It cuts
// between words where it can, since the refusal checks might not know half of a secret.
func Start(text string, most int) string {
	if len(text) <= most {
		return text
	}
	if space := strings.LastIndexFunc(text[:most], unicode.IsSpace); space > 0 {
		most = space
	}
	return strings.ToValidUTF8(text[:most], "") + mark
}
